package serial

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"
)

// FuzzLines checks that cutting into lines loses nothing but their ends.
func FuzzLines(f *testing.F) {
	f.Add("boot\r\n\xff\x00\n\nhalf", uint8(1))
	f.Add("long", uint8(255))
	f.Add("longer", uint8(255))
	f.Fuzz(func(t *testing.T, text string, times uint8) {
		text = strings.Repeat(text, int(times))
		var got strings.Builder
		err := copyLines(t.Context(), strings.NewReader(text), func(_ time.Time, line string) {
			if got.WriteString(line); line == "" || len(line) > maxLine {
				t.Errorf("a line of %d bytes", len(line))
			}
		})
		if want := strings.NewReplacer("\r", "", "\n", "").Replace(text); !errors.Is(err, io.EOF) || got.String() != want {
			t.Errorf("got %q, %v; want %q", &got, err, want)
		}
	})
}
