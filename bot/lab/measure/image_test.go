//go:build measure

package measure

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
)

// TestImage builds the Dockerfile on a debootstrap root, and runs it under Podman. Without the options of
// docs/deploying.md it must refuse to serve. With them it must find the fault in a stranger's patch.
func TestImage(t *testing.T) {
	dir := t.TempDir()
	storage := []string{"--root", dir + "/images", "--runroot", dir + "/run", "--storage-driver", "vfs"}
	buildImage(t, storage)

	etc := lab.OpenDir(t)
	lab.Run(t, "", "git", "clone", "-q", "--bare", "--no-hardlinks", lab.Kernel(t), etc+"/linux.git")
	kernel := lab.Open(t, etc+"/linux.git")
	mails := kernel.Mails("master", kernel.Commit("master", "a", lab.BareReturn("arch/x86/kernel/io_delay.c")))
	lab.Write(t, etc+"/patch", mails[0])
	lab.Config(t, etc, "linux.git", `state = "/var/lib/kvet/state"`, "[[lore]]\nurl = 'http://127.0.0.1:1/list'")

	podman := func(args ...string) *exec.Cmd {
		command := []string{"podman", "--tmpdir", dir + "/tmp", "--runtime", "runc", "--cgroup-manager", "cgroupfs", "--events-backend", "none"}
		return lab.Command("", slices.Concat(command, storage, args)...)
	}
	run := func(options ...string) *exec.Cmd {
		always := []string{
			"run", "--rm", "--pull", "never", "--network", "none", "-v", etc + ":/etc/kvet:ro",
			// These let Podman work where the test itself runs within limits, and without systemd.
			"--cgroups", "no-conmon", "--cgroup-parent", ".", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024",
		}
		return podman(slices.Concat(always, options, []string{"localhost/kvet"})...)
	}
	refusal, err := run().CombinedOutput()
	lab.Fails(t, err, "exit status 2")
	lab.Contains(t, string(refusal), "builds mail only in the sandbox")

	t.Cleanup(func() { lab.Output(t, podman("rm", "--force", "--ignore", "--volumes", "bot")) })
	lab.Output(t, run("-d", "--name", "bot", "--security-opt", "unmask=/proc/*", "--security-opt", "no-new-privileges", "--cap-drop", "ALL"))
	lab.Eventually(t, "a healthy bot", func() bool { return podman("healthcheck", "run", "bot").Run() == nil })
	text := lab.Output(t, podman("exec", "bot", "sh", "-c",
		"echo user $(id -u); bwrap --version; kvet check -C /etc/kvet/linux.git --kconfig allnoconfig /etc/kvet/patch 2>&1; echo status $?"))
	t.Log(text)
	lab.Contains(t, text, "user 10001", "missing int3 after ret", "status 1")
	lab.Eventually(t, "the builds' processes to be reaped", func() bool {
		return !strings.Contains(lab.Output(t, podman("top", "bot", "comm")), "bwrap")
	})
}

// buildImage makes localhost/kvet with no registry.
func buildImage(t *testing.T, storage []string) {
	root := lab.Dir(t, "debootstrap")
	if _, err := os.Stat(root + "/etc/os-release"); err != nil {
		lab.Run(t, "", "debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root)
	}
	buildah := func(args ...string) string {
		command := []string{"env", "BUILDAH_ISOLATION=chroot", "BUILDAH_FORMAT=docker", "buildah"}
		return lab.Run(t, lab.Project("."), slices.Concat(command, storage, args)...)
	}
	base := buildah("from", "scratch")
	buildah("add", "-q", base, root, "/")
	// Debian's own image has the security suite too, and with it a much newer bubblewrap.
	buildah("run", base, "sed", "-i", "p; s/ bookworm /-security bookworm-security /", "/etc/apt/sources.list")
	buildah("config", "--env", "PATH=/usr/local/go/bin:/usr/sbin:/usr/bin", base)
	buildah("commit", "-q", "--rm", base, "base")

	// The host's Go and its caches stand in for the golang image.
	lab.Run(t, lab.Project("."), "go", "mod", "download")
	goEnv := func(name string) string { return lab.Run(t, "", "go", "env", name) }
	buildah("bud", "-t", "kvet",
		"--build-arg", "GO_IMAGE=localhost/base", "--build-arg", "BASE_IMAGE=localhost/base",
		"-v", goEnv("GOROOT")+":/usr/local/go:ro",
		"-v", goEnv("GOMODCACHE")+":/root/go/pkg/mod",
		"-v", goEnv("GOCACHE")+":/root/.cache/go-build", ".")
	lab.Contains(t, buildah("inspect", "--type", "image", "kvet"), `"User": "10001"`, "healthz", "/var/lib/kvet")
}
