// Command toolexec lets a build have both -overlay and -cover. The go command gives the cover tool the files on disk,
// whatever the overlay says: https://github.com/golang/go/issues/73802.
//
// This program is the go command's -toolexec. It runs the cover tool twice: on the edited files for the code, and on the
// user's own for the table of positions. The two agree, since an edit adds no statement to a function. So the data is
// that of a build with no overlay.
//
// It uses the standard library alone, because its source is compiled on the user's machine.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// file is one of the overlay's. Package gobuild writes them as a JSON object, by path.
type file struct {
	// Original is the user's content. It is empty for a file that only the overlay has.
	Original string
	// Edited has the same lines with their edits, and Added is the code that follows them, which is not to be counted.
	Edited, Added string
}

// emptyFile is what the cover tool gets in place of a file that only the overlay has.
const emptyFile = "package empty\n"

// The arguments are the path of the JSON object, and then the command to run.
func main() {
	err := runTool(os.Args[1], os.Args[2:])
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.Exited() {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTool(overlayPath string, command []string) error {
	// Only the cover tool has this flag.
	flag := slices.Index(command, "-outfilelist")
	if flag < 0 {
		return run(command)
	}

	data, err := os.ReadFile(overlayPath)
	if err != nil {
		return err
	}
	var overlay map[string]file
	if err := json.Unmarshal(data, &overlay); err != nil {
		return err
	}
	list, err := os.ReadFile(command[flag+1])
	if err != nil {
		return err
	}

	// The list names the file for the table, and then an output for each input. The inputs end the command.
	outputs := strings.Split(strings.TrimSpace(string(list)), "\n")[1:]
	first := len(command) - len(outputs)
	return cover(command[:first], command[first:], outputs, overlay)
}

// cover runs the cover tool for one package.
func cover(tool, inputs, outputs []string, overlay map[string]file) error {
	edited := map[int]file{}
	for i, path := range inputs {
		if each, isEdited := overlay[path]; isEdited {
			edited[i] = each
		}
	}

	// runWith gives the tool other contents for the edited inputs. They keep their names, which go into the table.
	runWith := func(content func(file) string) error {
		paths := slices.Clone(inputs)
		for i, each := range edited {
			text := content(each)
			if each.Original == "" {
				text = emptyFile
			}
			paths[i] = filepath.Join(filepath.Dir(outputs[i]), "overlay", filepath.Base(inputs[i]))
			if err := write(paths[i], text); err != nil {
				return err
			}
		}
		return run(append(slices.Clone(tool), paths...))
	}

	if err := runWith(func(each file) string { return each.Edited }); err != nil || len(edited) == 0 {
		return err
	}
	code := map[string]string{}
	for i, each := range edited {
		instrumented, err := os.ReadFile(outputs[i])
		if err != nil {
			return err
		}
		if each.Original == "" {
			instrumented = []byte(each.Edited)
		}
		code[outputs[i]] = string(instrumented) + each.Added
	}

	if err := runWith(func(each file) string { return each.Original }); err != nil {
		return err
	}
	for path, text := range code {
		if err := write(path, text); err != nil {
			return err
		}
	}
	return nil
}

func write(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

func run(command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
