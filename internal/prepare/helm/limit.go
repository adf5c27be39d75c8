package helm

import (
	"bytes"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// output collects what helm prints, and stops helm once that is over the limit.
type output struct {
	printed bytes.Buffer
	stop    func()
	err     error
}

func (o *output) Write(data []byte) (int, error) {
	if o.printed.Len()+len(data) > userfile.MaxManifest {
		const format = "the chart's output is over the limit of %d MiB; check its loops and its values"
		o.err = errors.Errorf(format, userfile.MaxManifest/files.MiB)
		o.stop()
		return 0, o.err
	}
	return o.printed.Write(data)
}
