package scaffold

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/tailscale/hujson"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// WriteDebugConfigs writes the configurations of the chosen editors in dir, and returns their paths.
func WriteDebugConfigs(p *plan.Plan, dir string, forVSCode, forGoLand bool) (paths []string, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	var targets []debugTarget
	for _, provider := range p.Providers {
		if provider.Debug.Port != 0 {
			targets = append(targets, debugTarget{provider.Name, provider.Debug.Port})
		}
	}
	if len(targets) == 0 {
		return nil, errors.New("no enabled provider has a debug port; set debug.NAME.port in the settings")
	}
	if forVSCode {
		path, err := writeVSCode(dir, targets)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	for _, target := range targets {
		if forGoLand {
			path, err := writeGoLand(dir, target)
			if err != nil {
				return nil, err
			}
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// debugTarget is a provider with a debug port.
type debugTarget struct {
	Name string
	Port int
}

func (t debugTarget) title() string { return "Attach to " + t.Name }

type launchConfiguration struct {
	Name           string         `json:"name"`
	Type           string         `json:"type"`
	Request        string         `json:"request"`
	Mode           string         `json:"mode"`
	DebugAdapter   string         `json:"debugAdapter"`
	Host           string         `json:"host"`
	Port           int            `json:"port"`
	SubstitutePath []substitution `json:"substitutePath,omitempty"`
}

type substitution struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// writeVSCode adds the targets to .vscode/launch.json in dir, and returns its path. Of an entry that is there, only
// the port changes.
func writeVSCode(dir string, targets []debugTarget) (string, error) {
	path := filepath.Join(dir, ".vscode", "launch.json")
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{\n    \"version\": \"0.2.0\",\n    \"configurations\": [\n    ]\n}\n")
	}
	root, err := hujson.Parse(data)
	if err == nil && root.Find("/configurations") == nil {
		err = root.Patch([]byte(`[{"op": "add", "path": "/configurations", "value": []}]`))
	}
	if err != nil {
		return "", errors.Wrapf(err, "%s is left as it is, because it cannot be read; correct it", path)
	}
	list, isList := root.Find("/configurations").Value.(*hujson.Array)
	if !isList {
		return "", errors.Errorf("%s is left as it is, because its configurations are not a list; correct it", path)
	}
	for _, target := range targets {
		if err := addOrUpdate(list, target, dir); err != nil {
			return "", errors.Wrap(err, path)
		}
	}
	return path, write(path, root.Pack())
}

func addOrUpdate(list *hujson.Array, target debugTarget, dir string) error {
	i := slices.IndexFunc(list.Elements, func(entry hujson.Value) bool {
		name := entry.Find("/name")
		return name != nil && string(hujson.Value{Value: name.Value}.Pack()) == string(hujson.String(target.title()))
	})
	if i >= 0 {
		if port := list.Elements[i].Find("/port"); port != nil {
			port.Value = hujson.Int(int64(target.Port))
			return nil
		}
		return list.Elements[i].Patch(fmt.Appendf(nil, `[{"op": "add", "path": "/port", "value": %d}]`, target.Port))
	}
	configuration := launchConfiguration{
		Name: target.title(), Type: "go", Request: "attach", Mode: "remote", DebugAdapter: "dlv-dap", Host: "127.0.0.1",
		Port: target.Port,
	}
	// The binary holds real paths, and the editor may have opened the folder through a link.
	if real := userfile.RealPath(dir); real != dir {
		configuration.SubstitutePath = []substitution{{From: "${workspaceFolder}", To: real}}
	}
	const indent = "        "
	text, err := json.MarshalIndent(configuration, indent, "    ")
	if err != nil {
		return err
	}
	entry, err := hujson.Parse(append([]byte("\n"+indent), text...))
	list.Elements = append(list.Elements, entry)
	return err
}

const golandFormat = `<component name="ProjectRunConfigurationManager">
  <configuration default="false" name="%s" type="GoRemoteDebugConfigurationType" factoryName="Go Remote" host="127.0.0.1" port="%d">
    <option name="disconnectOption" value="LEAVE" />
    <method v="2" />
  </configuration>
</component>
`

// writeGoLand writes a target's run configuration in dir, and returns its path. Of one that is there, only the port changes.
func writeGoLand(dir string, target debugTarget) (string, error) {
	path := filepath.Join(dir, ".run", target.title()+".run.xml")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return path, write(path, fmt.Appendf(nil, golandFormat, target.title(), target.Port))
	}
	if err != nil {
		return "", err
	}
	port := fmt.Sprintf(` port="%d"`, target.Port)
	text := regexp.MustCompile(` port="\d*"`).ReplaceAllLiteralString(string(data), port)
	// GoLand leaves out a port that is its default.
	if !strings.Contains(text, port) {
		text = strings.Replace(text, "<configuration", "<configuration"+port, 1)
	}
	return path, write(path, []byte(text))
}

// write keeps the file's mode, and a link to it.
func write(path string, data []byte) error {
	mode := files.Public
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return files.Write(userfile.RealPath(path), data, mode)
}
