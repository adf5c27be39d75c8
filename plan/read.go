package plan

import (
	"encoding/json"
	"os"

	"github.com/pkg/errors"
)

// Read reads a plan.json.
func Read(path string) (*Plan, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Wrap(err, "there is no plan; run tilt-prepare first")
	}

	var p Plan
	err = json.Unmarshal(data, &p)
	if p.FormatVersion > FormatVersion {
		return nil, errors.Errorf("%s has format %d, newer than this program's %d; upgrade, or run tilt-prepare to write it again", path, p.FormatVersion, FormatVersion)
	}
	if err != nil || p.FormatVersion < 1 {
		return nil, errors.Errorf("%s is damaged; run tilt-prepare to write it again", path)
	}
	return &p, nil
}
