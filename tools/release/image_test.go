package main

import (
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// runnable is one platform's part of an image.
type runnable struct {
	oci.Image
	layer []byte
}

// readImage follows the release's tag to each architecture's image, and checks every digest on the way.
func readImage(t *testing.T, r release) map[string]runnable {
	files, err := unpack(bytes.NewReader(r.read(t, "oci.tar")))
	must(t, err)
	blob := func(d oci.Descriptor) []byte {
		data := files["blobs/sha256/"+d.Digest.Encoded()].data
		if digest.FromBytes(data) != d.Digest || int64(len(data)) != d.Size {
			t.Fatalf("no blob fits %+v", d)
		}
		return data
	}
	var top, all oci.Index
	must(t, json.Unmarshal(files["index.json"].data, &top))
	if len(top.Manifests) != 1 || top.Manifests[0].Annotations[oci.AnnotationRefName] != r.version || files["oci-layout"].data == nil {
		t.Fatalf("it is not a layout with the one tag %s: %+v", r.version, top)
	}
	must(t, json.Unmarshal(blob(top.Manifests[0]), &all))

	images := map[string]runnable{}
	for _, d := range all.Manifests {
		var manifest oci.Manifest
		must(t, json.Unmarshal(blob(d), &manifest))
		image := runnable{layer: blob(manifest.Layers[0])}
		must(t, json.Unmarshal(blob(manifest.Config), &image.Image))
		unzipped, err := gzip.NewReader(bytes.NewReader(image.layer))
		must(t, err)
		content, err := digest.FromReader(unzipped)
		must(t, err)
		if !slices.Equal(image.RootFS.DiffIDs, []digest.Digest{content}) || image.OS != "linux" || image.Architecture != d.Platform.Architecture {
			t.Fatalf("the configuration for %+v does not fit its layer or its platform: %+v", d.Platform, image.Image)
		}
		images[image.Architecture] = image
	}
	return images
}

// user returns the number of the image's user, who must not be root.
func (image runnable) user(t *testing.T) uint32 {
	var user, group uint32
	if _, err := fmt.Sscanf(image.Config.User, "%d:%d", &user, &group); err != nil || user == 0 || group == 0 {
		t.Fatalf("the image runs as %q", image.Config.User)
	}
	return user
}

func TestTheImageHasWhatANodeNeedsOnEachPlatform(t *testing.T) {
	images := readImage(t, madeUp(t, time.Now(), "linux/amd64", "linux/arm64", "darwin/arm64"))
	if len(images) != 2 {
		t.Errorf("it has %d platforms", len(images))
	}
	for arch, image := range images {
		root, err := unpackZipped(image.layer)
		must(t, err)
		if binary := root[image.Config.Entrypoint[0][1:]]; string(binary.data) != "linux/"+arch || binary.mode != 0o755 {
			t.Errorf("%s: the entry point is %q, with the mode %o", arch, binary.data, binary.mode)
		}
		var writable []string
		for name, e := range root {
			if e.owner == int(image.user(t)) && e.mode&0o200 != 0 || e.mode&0o002 != 0 {
				writable = append(writable, name)
			}
		}
		if slices.Sort(writable); !slices.Equal(writable, []string{"state/", "tmp/"}) {
			t.Errorf("%s: its user can write to %q", arch, writable)
		}
		if !strings.Contains(string(root["etc/passwd"].data), ":"+image.Config.User+":") {
			t.Errorf("%s: its user has no name", arch)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(root["etc/ssl/certs/ca-certificates.crt"].data) {
			t.Errorf("%s: it trusts no authority", arch)
		}
	}
}
