// Package ptytest stands a Linux pseudo-terminal in for a board's serial port.
package ptytest
