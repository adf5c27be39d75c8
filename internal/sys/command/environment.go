package command

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// The most that a command is given: Linux's limit for one variable, and three quarters of macOS's for all.
const maxVariable, maxEnvironment = 128 << 10, 768 << 10

// Environment returns variables as NAME=VALUE. One with which no program could start is written into a folder
// instead, and NAME_FILE holds its path.
func Environment(variables map[string]string, dir string, log io.Writer) ([]string, error) {
	smallestFirst := slices.SortedFunc(maps.Keys(variables), func(a, b string) int {
		return cmp.Or(len(variables[a])-len(variables[b]), strings.Compare(a, b))
	})
	var env []string
	size := 0
	for i, name := range smallestFirst {
		entry := name + "=" + variables[name]
		if len(entry) >= maxVariable || size+len(entry) > maxEnvironment || strings.ContainsRune(entry, 0) {
			path := filepath.Join(dir, strconv.Itoa(i))
			if err := files.Write(path, []byte(variables[name]), files.Private); err != nil {
				return nil, err
			}
			fmt.Fprintf(log, "%s does not fit into an environment, so the command finds it in $%[1]s_FILE.\n", name)
			entry = name + "_FILE=" + path
		}
		env, size = append(env, entry), size+len(entry)
	}
	return env, nil
}
