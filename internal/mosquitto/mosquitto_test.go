package mosquitto_test

import (
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/mosquitto"
)

func TestListensUntilStopped(t *testing.T) {
	b := brokertest.Start(t)
	c, err := net.Dial("tcp", b.Address.String())
	if err != nil || b.Version == "" {
		t.Fatalf("version %q, %v", b.Version, err)
	}
	c.Close()
	if _, err := mosquitto.Start(t.Context(), mosquitto.Config{Address: b.Address}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second broker on the port: %v", err)
	}
	b.Stop()
	if _, err := net.Dial("tcp", b.Address.String()); err == nil {
		t.Error("it still listens")
	}
}

func TestLinesOverrideTheDefaults(t *testing.T) {
	pub, b := brokertest.Need(t, "mosquitto_pub"), brokertest.Start(t, "allow_anonymous false")
	out, _ := exec.Command(pub, "-h", "127.0.0.1", "-p", strconv.Itoa(int(b.Address.Port())), "-t", "a", "-n").CombinedOutput()
	if !strings.Contains(string(out), "not authorised") {
		t.Errorf("an anonymous client got %q", out)
	}
}
