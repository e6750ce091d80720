// Package schemas_test holds the manifests in ../kubernetes to Kubernetes' API, and to each other.
// A test in package cli runs nodes with their arguments.
package schemas_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/util/intstr"
	security "k8s.io/pod-security-admission/api"
	checks "k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// decode refuses what the API server does in its strict mode: an unknown kind, version or field, and a value of the wrong type.
func decode(manifest []byte) (runtime.Object, error) {
	scheme, groups := runtime.NewScheme(), runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, networking.AddToScheme, policy.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	decoder := json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme, scheme, json.SerializerOptions{Yaml: true, Strict: true})
	object, _, err := decoder.Decode(manifest, nil, nil)
	return object, err
}

// all returns the objects of one kind that kubectl apply -k would send. There must be some.
func all[Kind runtime.Object](t *testing.T) (objects []Kind) {
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "../kubernetes")
	must(t, err)
	for _, resource := range built.Resources() {
		manifest, err := resource.AsYAML()
		must(t, err)
		object, err := decode(manifest)
		if err != nil {
			t.Fatalf("%s: %v", resource.CurId(), err)
		} else if wanted, ok := object.(Kind); ok {
			objects = append(objects, wanted)
		}
	}
	if len(objects) == 0 {
		t.Fatalf("there is no %v", reflect.TypeFor[Kind]())
	}
	return objects
}

func TestASlipIsRefused(t *testing.T) {
	for manifest, want := range map[string]string{
		"{apiVersion: apps/v1, kind: StatefulSet, spec: {replica: 3}}":       `unknown field "spec.replica"`,
		"{apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: three}}":  "cannot unmarshal",
		"{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, spec: {} }": "is registered",
	} {
		if _, err := decode([]byte(manifest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", manifest, err, want)
		}
	}
}

func TestThePodsMeetTheRestrictedSecurityStandard(t *testing.T) {
	pod := all[*apps.StatefulSet](t)[0].Spec.Template
	evaluator, err := checks.NewEvaluator(checks.DefaultChecks(), nil)
	must(t, err)
	restricted := security.LevelVersion{Level: security.LevelRestricted, Version: security.LatestVersion()}
	if result := checks.AggregateCheckResults(evaluator.EvaluatePod(restricted, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
		t.Error(result.ForbiddenDetail())
	}
	if readOnly := pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem; readOnly == nil || !*readOnly {
		t.Error("the root can be written to")
	}
}

func TestEverySelectorFindsThePods(t *testing.T) {
	set, network := all[*apps.StatefulSet](t)[0].Spec, all[*networking.NetworkPolicy](t)[0].Spec
	selectors := map[string]*meta.LabelSelector{
		"the StatefulSet":    set.Selector,
		"the spread":         set.Template.Spec.TopologySpreadConstraints[0].LabelSelector,
		"the budget":         all[*policy.PodDisruptionBudget](t)[0].Spec.Selector,
		"the network policy": &network.PodSelector,
		"the rule for nodes": network.Ingress[0].From[0].PodSelector,
	}
	for _, service := range all[*core.Service](t) {
		selectors["the Service "+service.Name] = &meta.LabelSelector{MatchLabels: service.Spec.Selector}
	}
	for owner, written := range selectors {
		selector, err := meta.LabelSelectorAsSelector(written)
		must(t, err)
		if selector.Empty() || !selector.Matches(labels.Set(set.Template.Labels)) {
			t.Errorf("%s selects %q", owner, selector)
		}
	}
}

func TestEveryPortIsTheContainersAndIsLetIn(t *testing.T) {
	container := all[*apps.StatefulSet](t)[0].Spec.Template.Spec.Containers[0]
	used := []intstr.IntOrString{container.StartupProbe.HTTPGet.Port, container.LivenessProbe.HTTPGet.Port, container.ReadinessProbe.HTTPGet.Port}
	for _, service := range all[*core.Service](t) {
		for _, port := range service.Spec.Ports {
			used = append(used, port.TargetPort)
		}
	}
	for _, port := range used {
		if !slices.ContainsFunc(container.Ports, func(p core.ContainerPort) bool { return p.Name == port.String() }) {
			t.Errorf("the container has no port %s", &port)
		}
	}
	var open []networking.NetworkPolicyPort
	for _, rule := range all[*networking.NetworkPolicy](t)[0].Spec.Ingress {
		open = append(open, rule.Ports...)
	}
	for _, port := range container.Ports {
		if !slices.ContainsFunc(open, func(p networking.NetworkPolicyPort) bool {
			return p.Port.IntVal == port.ContainerPort && *p.Protocol == port.Protocol
		}) {
			t.Errorf("the network policy shuts the port %s", port.Name)
		}
	}
}

func TestEveryNameLeadsSomewhere(t *testing.T) {
	set, job := all[*apps.StatefulSet](t)[0].Spec, all[*core.ConfigMap](t)[0]
	if !slices.ContainsFunc(all[*core.Service](t), func(s *core.Service) bool {
		return s.Name == set.ServiceName && s.Spec.ClusterIP == core.ClusterIPNone
	}) {
		t.Errorf("there is no headless Service %s", set.ServiceName)
	}
	volumes := map[string]core.Volume{set.VolumeClaimTemplates[0].Name: {}}
	for _, volume := range set.Template.Spec.Volumes {
		volumes[volume.Name] = volume
	}
	container := set.Template.Spec.Containers[0]
	var files []string
	for _, mount := range container.VolumeMounts {
		if volume, found := volumes[mount.Name]; !found {
			t.Errorf("there is no volume %s", mount.Name)
		} else if volume.ConfigMap != nil && volume.ConfigMap.Name == job.Name {
			for name := range job.Data {
				files = append(files, mount.MountPath+"/"+name)
			}
		}
	}
	if !slices.Contains(files, container.Args[1]) {
		t.Errorf("the node runs %s, and the ConfigMap gives it %q", container.Args[1], files)
	}
}
