package command

import (
	"bytes"

	"github.com/pkg/errors"
)

// Limited collects what a program prints, and stops the program once that is over a limit.
type Limited struct {
	Limit int
	Stop  func()
	// Exceeded is set once it has.
	Exceeded bool
	Printed  bytes.Buffer
}

func (l *Limited) Write(data []byte) (int, error) {
	l.Exceeded = l.Exceeded || l.Printed.Len()+len(data) > l.Limit
	if l.Exceeded {
		l.Stop()
		return 0, errors.New("the output is over the limit")
	}
	return l.Printed.Write(data)
}
