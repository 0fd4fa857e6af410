//go:build !linux

package capture

import (
	"context"
	"errors"
)

func openTap(ctx context.Context, c *LiveConfig) (tap, error) {
	if c.Namespace != "" {
		return nil, errors.New("network namespaces exist only on Linux")
	}
	return startProgram(ctx, c)
}
