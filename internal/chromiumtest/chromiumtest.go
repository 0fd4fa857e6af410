// Package chromiumtest drives a headless Chromium for tests, by the DevTools protocol over a pipe.
package chromiumtest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// Browser is one tab. Any error, console message or request of a page fails the test.
type Browser struct {
	t         *testing.T
	in        *os.File
	out       *bufio.Reader
	calls     int
	session   string
	url       string
	downloads string
	seen      map[string]bool
}

type object = map[string]any

type message struct {
	ID     int
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  json.RawMessage
}

// Start skips the test if there is no Chromium.
func Start(t *testing.T) *Browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil || runtime.GOOS == "windows" {
		t.Skip("needs chromium on PATH, and a system that can hand it pipes")
	}
	// Its helper processes may still write as they end, which would fail the removal of a t.TempDir.
	profile, err := os.MkdirTemp("", "willshark-chromium-")
	b := &Browser{t: t, downloads: t.TempDir(), seen: map[string]bool{}}
	b.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	cmd := exec.Command(path, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	commands, in, err := os.Pipe()
	b.must(err)
	out, replies, err := os.Pipe()
	b.must(err)
	b.in, b.out, cmd.ExtraFiles = in, bufio.NewReader(out), []*os.File{commands, replies}
	b.must(cmd.Start())
	commands.Close()
	replies.Close()
	b.must(out.SetReadDeadline(time.Now().Add(5 * time.Minute)))
	t.Cleanup(func() {
		in.Close() // which ends it
		defer time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		out.Close()
	})

	b.call("Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": b.downloads, "eventsEnabled": true})
	var tab struct{ TargetID, SessionID string }
	b.must(json.Unmarshal(b.call("Target.createTarget", object{"url": "about:blank"}), &tab))
	b.must(json.Unmarshal(b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}), &tab))
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", object{})
	}
	return b
}

func (b *Browser) must(err error) {
	if b.t.Helper(); err != nil {
		b.t.Fatal("chromium: ", err)
	}
}

func (b *Browser) call(method string, params object) json.RawMessage {
	b.calls++
	request := object{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	b.must(err)
	_, err = b.in.Write(append(text, 0))
	b.must(err)
	for {
		if m := b.next(); m.ID == b.calls && m.Error != nil {
			b.t.Fatalf("%s: %s", method, m.Error)
		} else if m.ID == b.calls {
			return m.Result
		}
	}
}

func (b *Browser) next() (m message) {
	text, err := b.out.ReadBytes(0)
	b.must(err)
	b.must(json.Unmarshal(text[:len(text)-1], &m))
	var event struct {
		Request struct{ URL string }
		State   string
	}
	switch m.Method {
	case "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded", "Page.javascriptDialogOpening":
		b.t.Errorf("%s: %s: %s", b.url, m.Method, m.Params)
	case "Network.requestWillBeSent":
		b.must(json.Unmarshal(m.Params, &event))
		if url := event.Request.URL; url != b.url && !strings.HasPrefix(url, "data:") {
			b.t.Errorf("%s asks for %s", b.url, url)
		}
	case "Browser.downloadProgress":
		b.must(json.Unmarshal(m.Params, &event))
		m.Method += " " + event.State
	}
	b.seen[m.Method] = true
	return m
}

// await does something, and waits for the event that it causes.
func (b *Browser) await(event string, cause func()) {
	delete(b.seen, event)
	for cause(); !b.seen[event]; {
		b.next()
	}
}

// Open loads a file, by its absolute path, into a window of some width, with a "light" or "dark" scheme.
func (b *Browser) Open(path string, width int, scheme string) {
	b.url = "file://" + path
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}})
	b.await("Page.loadEventFired", func() { b.call("Page.navigate", object{"url": b.url}) })
}

// Eval returns the value of a JavaScript expression, as text.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.must(json.Unmarshal(b.call("Runtime.evaluate", object{"expression": "String(" + expression + ")", "userGesture": true}), &reply))
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

// Download clicks an element that saves a file of the given name, and returns its path.
func (b *Browser) Download(selector, name string) string {
	b.await("Browser.downloadProgress completed", func() { b.Eval(fmt.Sprintf("document.querySelector(%q).click()", selector)) })
	return filepath.Join(b.downloads, name)
}
