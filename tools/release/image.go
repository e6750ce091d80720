package main

import (
	_ "crypto/sha256" // for package digest
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	imageUser = 65532        // by convention, the user of an image that has no system
	imageHome = "opt/levada" // has what an archive has
)

var ociVersion = specs.Versioned{SchemaVersion: 2}

// writeImage packs the version's archives for Linux, those of earlier calls too, as one image in the OCI layout.
func (r release) writeImage() error {
	image := layout{files: tree{}}
	var manifests []oci.Descriptor
	for _, platform := range platforms {
		arch, isLinux := strings.CutPrefix(platform, "linux/")
		if !isLinux {
			continue
		}
		archive, err := os.ReadFile(filepath.Join(r.dist, r.name(platform)+".tar.gz"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		product, err := unpackZipped(archive)
		if err != nil {
			return fmt.Errorf("the archive for %s: %w", platform, err)
		}
		root := system()
		maps.Copy(root, product.moved(r.name(platform), imageHome))
		manifests = append(manifests, image.addPlatform(oci.Platform{OS: "linux", Architecture: arch}, r.version, root))
	}
	if len(manifests) == 0 {
		return nil
	}
	archive, err := image.finish(r.version, manifests)
	if err != nil {
		return err
	}
	return r.write(r.name("oci.tar"), archive)
}

// system is all that the binary needs around it. Time zones are compiled in.
func system() tree {
	return tree{
		"etc/passwd":                        plain(fmt.Appendf(nil, "root:x:0:0::/:\nlevada:x:%d:%[1]d::/state:\n", imageUser)),
		"etc/group":                         plain(fmt.Appendf(nil, "root:x:0:\nlevada:x:%d:\n", imageUser)),
		"etc/ssl/certs/ca-certificates.crt": plain(authorities()),
		"state/":                            {mode: 0o770, owner: imageUser},
		"tmp/":                              {mode: 0o1777},
	}
}

// authorities returns Mozilla's root certificates. They come from a module, so that the commit decides them and not the machine.
func authorities() []byte {
	text := []byte("# The root certificates of Mozilla's NSS, which is under the Mozilla Public License 2.0: https://mozilla.org/MPL/2.0/\n")
	for root := range bundle.Roots() {
		// Mozilla trusts some roots only for certificates from before a date, which this file has no way to say.
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// A layout is an image's files, each named by its digest. It keeps its errors for finish.
type layout struct {
	files tree
	err   error
}

func (l *layout) check(data []byte, err error) []byte {
	l.err = errors.Join(l.err, err)
	return data
}

func (l *layout) add(mediaType string, data []byte) oci.Descriptor {
	d := digest.FromBytes(data)
	l.files[path.Join(oci.ImageBlobsDir, d.Algorithm().String(), d.Encoded())] = plain(data)
	return oci.Descriptor{MediaType: mediaType, Digest: d, Size: int64(len(data))}
}

func (l *layout) addJSON(mediaType string, value any) oci.Descriptor {
	return l.add(mediaType, l.check(json.Marshal(value)))
}

// addPlatform adds the image for one platform, which has a single layer, and returns its manifest.
func (l *layout) addPlatform(platform oci.Platform, version string, root tree) oci.Descriptor {
	layer := l.check(root.pack())
	config := oci.Image{
		Created:  &packedAt,
		Platform: platform,
		RootFS:   oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer)}},
		Config: oci.ImageConfig{
			User:       fmt.Sprintf("%d:%[1]d", imageUser), // Kubernetes can tell only from a number that it is not root
			Entrypoint: []string{"/" + imageHome + "/levada"},
			WorkingDir: "/" + imageHome,
			Env:        []string{"PATH=/" + imageHome, "LEVADA_STATE_DIR=/state"},
			Labels:     map[string]string{oci.AnnotationTitle: "levada", oci.AnnotationVersion: version},
		},
	}
	manifest := l.addJSON(oci.MediaTypeImageManifest, oci.Manifest{
		Versioned: ociVersion,
		MediaType: oci.MediaTypeImageManifest,
		Config:    l.addJSON(oci.MediaTypeImageConfig, config),
		Layers:    []oci.Descriptor{l.add(oci.MediaTypeImageLayerGzip, l.check(zip(layer)))},
	})
	manifest.Platform = &platform
	return manifest
}

// finish returns the layout as a tar archive, in which one tag stands for all the platforms.
func (l *layout) finish(tag string, manifests []oci.Descriptor) ([]byte, error) {
	index := func(of ...oci.Descriptor) oci.Index {
		return oci.Index{Versioned: ociVersion, MediaType: oci.MediaTypeImageIndex, Manifests: of}
	}
	all := l.addJSON(oci.MediaTypeImageIndex, index(manifests...))
	all.Annotations = map[string]string{oci.AnnotationRefName: tag}
	l.files[oci.ImageIndexFile] = plain(l.check(json.Marshal(index(all))))
	l.files[oci.ImageLayoutFile] = plain(l.check(json.Marshal(oci.ImageLayout{Version: oci.ImageLayoutVersion})))
	archive := l.check(l.files.pack())
	return archive, l.err
}
