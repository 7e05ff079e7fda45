//go:build measure

package main

import (
	"os"
	"testing"

	"kvet/bot/lab"
)

// TestImage builds the Dockerfile with buildah on a debootstrap root, and runs a check inside.
func TestImage(t *testing.T) {
	dir, root := t.TempDir(), lab.Dir(t, "debootstrap")
	if _, err := os.Stat(root + "/etc/os-release"); err != nil {
		lab.Run(t, "", "debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root)
	}
	buildah := func(args ...string) string {
		return lab.Run(t, lab.Project("."), append([]string{"env", "BUILDAH_ISOLATION=chroot", "BUILDAH_FORMAT=docker", "buildah", "--root", dir, "--runroot", dir + "/run", "--storage-driver", "vfs"}, args...)...)
	}
	base := buildah("from", "scratch")
	buildah("add", "-q", base, root, "/")
	buildah("config", "--env", "PATH=/usr/local/go/bin:/usr/sbin:/usr/bin", base)
	buildah("commit", "-q", "--rm", base, "base")
	// The host's Go and its caches stand in for the golang image.
	lab.Run(t, lab.Project("."), "go", "mod", "download")
	goEnv := func(name string) string { return lab.Run(t, "", "go", "env", name) }
	buildah("bud", "--build-arg", "GO_IMAGE=localhost/base", "--build-arg", "BASE_IMAGE=localhost/base", "-v", goEnv("GOROOT")+":/usr/local/go:ro",
		"-v", goEnv("GOMODCACHE")+":/root/go/pkg/mod", "-v", goEnv("GOCACHE")+":/root/.cache/go-build", "-t", "kvet", ".")
	lab.Contains(t, buildah("inspect", "--type", "image", "kvet"), `"User": "10001"`, "healthz", "/var/lib/kvet")
	r := lab.OpenDir(t)
	lab.Run(t, "", "git", "clone", "-q", "--bare", "--no-hardlinks", lab.Kernel(t), r+"/linux.git")
	kernel := addProbes(lab.Open(t, r+"/linux.git"))
	container := buildah("from", "kvet")
	text := buildah("run", "-v", r+"/linux.git:/linux:ro", container, "sh", "-c",
		"id -u; kvet doctor; kvet check -C /linux --kconfig allnoconfig master.."+kernel.Commit("master", "a", bareReturn)+" 2>&1; echo status $?")
	t.Log(text)
	lab.Contains(t, text, "10001", "missing int3 after ret", "status 1")
}
