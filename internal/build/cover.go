package build

import (
	"cmp"
	"context"
	_ "embed"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// coverage is what the user's GOFLAGS say that bears on coverage.
type coverage struct {
	isOn bool
	// packages and toolexec are the values of -coverpkg and -toolexec.
	packages, toolexec string
}

// readCoverage asks the go command for GOFLAGS, since that also knows what `go env -w` has set.
func (b Builder) readCoverage(ctx context.Context) (coverage, error) {
	text, err := b.goCommand("env", "GOFLAGS").Output(ctx)
	var found coverage
	for _, word := range compile.Words(text) {
		name, value, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch name {
		case "cover":
			found.isOn, _ = strconv.ParseBool(cmp.Or(value, "true")) // The build reports a bad value.
		case "covermode":
			found.isOn = true
		case "coverpkg":
			found.isOn, found.packages = true, value
		case "toolexec":
			found.toolexec = value
		}
	}
	return found, err
}

// coverFlags returns what a build must add to the user's GOFLAGS for those to give coverage data.
func (b Builder) coverFlags(ctx context.Context, overlay map[string][]byte) ([]string, error) {
	own, err := b.readCoverage(ctx)
	if err != nil || !own.isOn {
		return nil, err
	}

	var flags []string
	if own.packages != "" {
		patterns, err := b.coveredPackages(own.packages)
		if err != nil {
			return nil, err
		}
		flags = append(flags, "-coverpkg="+patterns)
	}
	if len(overlay) == 0 {
		return flags, nil
	}

	toolexec, err := b.toolexec(ctx, overlay)
	if err != nil {
		return nil, err
	}
	return append(flags, strings.TrimSpace("-toolexec="+toolexec+" "+own.toolexec)), nil
}

// coveredPackages returns the patterns of the user's -coverpkg for a go command that runs in the main package. They
// start at the working directory, or at the folder of a provider that is outside it. The main package is added, since a
// program writes no data without it.
func (b Builder) coveredPackages(list string) (string, error) {
	main, start := b.Provider.Build.Main, string(b.Dir)
	if !files.IsWithin(main, start) {
		start = b.Provider.Context
	}
	toStart, err := filepath.Rel(main, start)
	if err != nil {
		return "", err
	}

	patterns := strings.Split(list, ",")
	for i, pattern := range patterns {
		if strings.HasPrefix(pattern, ".") {
			patterns[i] = "./" + filepath.Join(toStart, pattern)
		}
	}
	return strings.Join(append(patterns, "."), ","), nil
}

//go:embed toolexec/main.go
var toolexecSource []byte

// coveredFile is the type `file` of toolexec, which says what the fields hold.
type coveredFile struct {
	Original, Edited, Added string
}

// toolexec returns the command that makes the cover tool heed an overlay, as the value of -toolexec.
func (b Builder) toolexec(ctx context.Context, overlay map[string][]byte) (string, error) {
	covered := map[string]coveredFile{}
	for path, data := range overlay {
		original, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}

		// No edit moves a line, so all that follows the original's last line was added.
		lines := strings.SplitAfter(string(data), "\n")
		count := min(len(lines), strings.Count(string(original), "\n")+1)
		covered[path] = coveredFile{
			Original: string(original),
			Edited:   string(withOwnPositions(path, []byte(strings.Join(lines[:count], "")))),
			Added:    strings.Join(lines[count:], ""),
		}
	}
	list := b.Dir.State(b.Provider.Name, "overlay", "covered.json")
	if err := files.WriteJSON(list, covered, files.Public); err != nil {
		return "", err
	}

	program, err := Tool{
		Name: "toolexec-" + digest.Bytes(toolexecSource)[:12], Platform: HostPlatform, Log: b.Log,
		Source: map[string][]byte{"main.go": toolexecSource},
		Steps:  [][]string{{"go", "build", "-ldflags=-s -w", "-o", "program", "."}},
	}.Build(ctx)
	if err != nil {
		return "", err
	}

	words := []string{program, list}
	for i, word := range words {
		words[i], err = compile.QuoteWord(word)
		if err != nil {
			return "", errors.Errorf("the go command cannot take %s, which has a space and both kinds of quotes; rename it", word)
		}
	}
	return strings.Join(words, " "), nil
}
