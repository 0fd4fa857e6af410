package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/internal/brokertest"
)

const cleanExit = "testdata/arbiter/f_clean_1.pcap.zst"

// elections returns who left and who won, as the failover command finds them.
func elections(t *testing.T, path string) string {
	var found struct {
		Failovers []struct{ Departed, Elected, Outcome, Trigger string }
	}
	if err := json.Unmarshal([]byte(willshark(t, "failover", path, "--format", "json")), &found); err != nil || len(found.Failovers) == 0 {
		t.Fatalf("%s: error %v, or no failover", path, err)
	}
	return fmt.Sprint(found.Failovers)
}

func TestAReplayHasTheRecordedFailovers(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("capturing on loopback needs root on Linux")
	}
	for _, name := range []string{"a_any_1", "f_reboot_1", "f_reboot_rst_1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := brokertest.Start(t)
			original, again := "testdata/arbiter/"+name+".pcap.zst", filepath.Join(t.TempDir(), "again.pcapng")
			live, err := capture.Listen(t.Context(), capture.LiveConfig{Interface: "lo", Ports: []uint16{b.Address.Port()}, Save: capture.Recording{Path: again}})
			if err != nil {
				t.Fatal(err)
			}
			out := willshark(t, "replay", original, "--broker", b.Address.String(), "--speed", "5")
			// The kernel has held the frames, and a cancelled capture still delivers them.
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			var frame capture.Frame
			for err == nil {
				err = live.Next(ctx, &frame)
			}
			if err := live.Close(); err != nil {
				t.Fatal(err)
			}
			if got, want := elections(t, again), elections(t, original); got != want || !strings.Contains(out, "Verdict conforms") {
				t.Errorf("the replay has %s, the recording %s\n%s", got, want, out)
			}
		})
	}
}

func save(t testing.TB, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// selfSigned returns the files of a certificate for 127.0.0.1 and of its key.
func selfSigned(t *testing.T) (cert, key string) {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "test"
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		t.Fatal(err)
	}
	secret, _ := x509.MarshalPKCS8PrivateKey(private)
	return save(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), save(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
}

func TestReplayWithTLSAndAPassword(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	passwords := save(t, "passwords", nil)
	if out, err := exec.Command(brokertest.Need(t, "mosquitto_passwd"), "-b", passwords, "me", "hunter2").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	address := brokertest.Start(t, "cafile "+cert, "certfile "+cert, "keyfile "+key, "require_certificate true", "allow_anonymous false", "password_file "+passwords).Address.String()
	secure := fmt.Sprintf("mqtts://%s --ca-file %s --cert %s --key %s", address, cert, cert, key)
	for _, c := range []struct {
		args, password string
		code           int
		says           string
	}{
		{secure + " --username me", "hunter2", 0, "Verdict conforms: 220 of 220"},
		{secure + " --username me --password-file " + save(t, "mine", []byte("\ufeffhunter2\r\n")), "", 0, "Excused as retained"},
		{strings.Replace(secure, "//", "//me:hunter2@", 1) + " --format json", "", 0, `"verdict": "conforms"`},
		{secure + " --username me", "hunter22", 2, "not authorized"},
		{"mqtts://me:hunter2@" + address, "", 2, "certificate"},
		{"mqtt://" + address, "", 2, "whether it needs mqtts://"},
	} {
		cmd := exec.Command("willshark", strings.Fields("replay "+cleanExit+" --speed 50 --broker "+c.args)...)
		cmd.Env = append(os.Environ(), "WILLSHARK_PASSWORD="+c.password)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != c.code || !strings.Contains(string(out), c.says) || strings.Contains(string(out), "hunter2") {
			t.Errorf("--broker %s: exit %d, want %d and %q\n%s", c.args, cmd.ProcessState.ExitCode(), c.code, c.says, out)
		}
	}
}

func TestReplayExitCodes(t *testing.T) {
	t.Parallel()
	deaf := brokertest.Start(t, "acl_file "+save(t, "acl", []byte("topic write #\n"))).Address.String()
	run := func(args ...string) *exec.Cmd {
		return exec.Command("willshark", append([]string{"replay", cleanExit, "--broker", deaf}, args...)...)
	}
	for _, c := range []struct {
		cmd  *exec.Cmd
		code int
		says string
	}{
		{run("--speed", "50", "--format", "json"), 1, `"rule": "missing-delivery"`},
		{run("--only", "nobody"), 2, "there are 192.0.2.11, 192.0.2.12"},
		{run("--from", "1h"), 3, "No client is left to play"},
	} {
		if out, _ := c.cmd.CombinedOutput(); c.cmd.ProcessState.ExitCode() != c.code || !strings.Contains(string(out), c.says) {
			t.Errorf("%v: exit %d, want %d and %q\n%s", c.cmd.Args, c.cmd.ProcessState.ExitCode(), c.code, c.says, out)
		}
	}
	if runtime.GOOS == "windows" {
		return // it cannot signal a process
	}
	var out strings.Builder
	cmd := run("--speed", "0.001", "--profile", "default")
	cmd.Stdout = &out
	progress, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = progress.Read(make([]byte, 1)) // "playing"
	_ = cmd.Process.Signal(os.Interrupt)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 || !strings.Contains(out.String(), "did not reach its end") {
		t.Errorf("after Ctrl-C: exit %d\n%s", cmd.ProcessState.ExitCode(), &out)
	}
}
