package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/willshark/willshark/decode/mqtt"
)

// endpoint is the live broker, and how to log in to it.
type endpoint struct {
	address            string
	tls                *tls.Config // nil for plain TCP
	username, password string
	recorded           bool
}

// No error quotes the URL, which may hold a password.
var errURL = errors.New("give the broker as mqtt://HOST[:PORT] or mqtts://HOST[:PORT], with any user name and password percent-encoded")

func newEndpoint(c Config) (endpoint, error) {
	text := strings.TrimSpace(c.URL)
	if !strings.Contains(text, "://") {
		text = "mqtt://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return endpoint{}, errURL
	}
	password, _ := u.User.Password()
	e := endpoint{username: cmp.Or(c.Username, u.User.Username()), password: cmp.Or(c.Password, password), recorded: c.RecordedPasswords}
	port := "1883"
	switch u.Scheme {
	case "mqtt", "tcp":
	case "mqtts", "ssl", "tls":
		port, e.tls = "8883", cmp.Or(c.TLS, &tls.Config{}).Clone()
		e.tls.ServerName = cmp.Or(e.tls.ServerName, u.Hostname())
	default:
		return endpoint{}, errURL
	}
	port = cmp.Or(u.Port(), port)
	e.address = net.JoinHostPort(u.Hostname(), port)
	switch n, err := strconv.ParseUint(port, 10, 16); {
	case err != nil || n == 0:
		return endpoint{}, errors.New("the broker's port must be from 1 to 65535")
	case c.TLS != nil && e.tls == nil:
		return endpoint{}, errors.New("TLS settings need a URL that starts with mqtts://")
	case e.password != "" && e.username == "":
		return endpoint{}, errors.New("a password needs a user name")
	case max(len(e.username), len(e.password)) > 0xffff:
		return endpoint{}, errors.New("MQTT allows 65,535 bytes for a user name or password")
	}
	return e, nil
}

// dial returns the stream to speak on, and the socket under it.
func (e *endpoint) dial(ctx context.Context) (stream, *net.TCPConn, error) {
	// TCP's own keepalive probes would break a recorded silence.
	conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", e.address)
	if err != nil {
		return nil, nil, err
	}
	socket := conn.(*net.TCPConn)
	if e.tls == nil {
		return socket, socket, nil
	}
	secure := tls.Client(socket, e.tls)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, nil, err
	}
	return secure, socket, nil
}

// login returns a recorded CONNECT with the credentials that may be sent.
func (e *endpoint) login(recorded *mqtt.Packet) *mqtt.Packet {
	p := recorded.Clone()
	c := p.Connect
	if e.recorded && (c.Username != nil || c.Password != nil) {
		return p
	}
	c.Username, c.Password = nil, nil
	if e.username != "" {
		c.Username = []byte(e.username)
	}
	if e.password != "" {
		c.Password = []byte(e.password)
	}
	return p
}
