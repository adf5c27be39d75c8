package pod

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// nonRoot is the ID of the image's user and group, as in the distroless images that providers are released on.
const nonRoot = 65532

// addBasics puts into the image's context what controllers expect of a base image, and the default one lacks.
func (r *Runner) addBasics(ctx context.Context) error {
	imageContext := r.dir().ImageContext(r.Provider.Name)
	basicsFile := filepath.Join(imageContext, workdir.ImageBasics)
	if _, err := os.Stat(basicsFile); err == nil {
		return nil
	}

	users, err := archive(map[string][]byte{
		"etc/passwd": []byte("root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/sbin/nologin\n" +
			"nonroot:x:65532:65532:nonroot:/home/nonroot:/sbin/nologin\n"),
		"etc/group": []byte("root:x:0:\nnobody:x:65534:\nnonroot:x:65532:\n"),
	})
	if err != nil {
		return err
	}
	if err := files.Write(filepath.Join(imageContext, workdir.ImageUsers), users, files.Public); err != nil {
		return err
	}

	zones, err := timeZones(ctx)
	if err != nil {
		fmt.Fprintf(r.Log, "Warning: the image gets no time zones, unless base_image has them: %v\n", err)
	}
	basics, err := archive(zones, &tar.Header{Typeflag: tar.TypeDir, Name: "home/nonroot/", Mode: 0o755, Uid: nonRoot, Gid: nonRoot})
	if err != nil {
		return err
	}
	return files.Write(basicsFile, basics, files.Public)
}

// timeZones returns those that come with Go, by their paths in the image.
func timeZones(ctx context.Context) (map[string][]byte, error) {
	goRoot, err := command.New("go", "env", "GOROOT").Output(ctx)
	if err != nil {
		return nil, err
	}
	packed, err := zip.OpenReader(filepath.Join(goRoot, "lib", "time", "zoneinfo.zip"))
	if err != nil {
		return nil, err
	}
	defer packed.Close()

	zones := map[string][]byte{}
	for _, zone := range packed.File {
		zones["usr/share/zoneinfo/"+zone.Name], err = fs.ReadFile(packed, zone.Name)
		if err != nil {
			return nil, err
		}
	}
	return zones, nil
}

// archive returns a tar archive of root's files and of some folders. The same input gives the same bytes.
func archive(contents map[string][]byte, folders ...*tar.Header) ([]byte, error) {
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	for _, folder := range folders {
		if err := writer.WriteHeader(folder); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		if err := writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(contents[name]))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(contents[name]); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return data.Bytes(), err
}
