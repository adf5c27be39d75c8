package repo

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// rule is a rule with its variables filled in. A variable that only make could know is a *.
type rule struct {
	targets, needs []string
	// recipe holds the words of its commands.
	recipe []string
	// written are the files that its recipe writes, and filled the folders into which it has controller-gen write.
	written, filled []string
}

// MakeTargetFor returns the target to call for a file, whose path starts at the Makefile's folder, or "" if none is known.
func MakeTargetFor(text []byte, file string) string {
	rules := parseMakefile(string(text))
	isFile := func(word string) bool { return matches(word, file) }
	isItsFolder := func(word string) bool { return matches(word, path.Dir(file)) }
	if slices.ContainsFunc(rules, func(r rule) bool { return slices.ContainsFunc(r.targets, isFile) }) {
		return file
	}

	i := slices.IndexFunc(rules, func(r rule) bool {
		return slices.ContainsFunc(r.written, isFile) || slices.ContainsFunc(r.filled, isItsFolder)
	})
	if i < 0 {
		return ""
	}

	// A target that is itself a file, such as a stamp, has a better name in the target that needs it.
	target := rules[i].targets[0]
	for _, caller := range rules {
		if !isPlainName(target) && slices.Contains(caller.needs, target) && isPlainName(caller.targets[0]) {
			target = caller.targets[0]
		}
	}
	if strings.ContainsAny(target, "*%") {
		return ""
	}
	return target
}

// MakeTargetsAmong returns those of some targets that a Makefile has, except those which an earlier one of them calls.
func MakeTargetsAmong(text []byte, wanted ...string) (targets []string) {
	rules := parseMakefile(string(text))
	var called []string
	for _, target := range wanted {
		i := slices.IndexFunc(rules, func(r rule) bool { return slices.Contains(r.targets, target) })
		if i >= 0 && !slices.Contains(called, target) {
			targets = append(targets, target)
			called = slices.Concat(called, rules[i].needs, rules[i].recipe)
		}
	}
	return targets
}

func isPlainName(target string) bool { return !strings.ContainsAny(target, "/.*%") }

// matches reports whether a word of a Makefile can stand for a file. One that is all variables stands for none.
func matches(word, file string) bool {
	word = path.Clean(strings.ReplaceAll(word, "%", "*"))
	if strings.Trim(strings.TrimSuffix(path.Base(word), path.Ext(word)), "*") == "" {
		return false
	}

	// A variable at the start may be the Makefile's own folder.
	pattern := strings.ReplaceAll(regexp.QuoteMeta(word), `\*`, ".*")
	whole := regexp.MustCompile("^" + pattern + "$")
	return whole.MatchString(file) || whole.MatchString("/"+file)
}

func parseMakefile(text string) (rules []rule) {
	assignment := regexp.MustCompile(`^(?:export +)?([\w.-]+)\s*[:?]*=\s*(.*)`)
	generatorOutput := regexp.MustCompile(`\soutput:[\w:]+="?([^\s"]+)`)
	variables := map[string]string{"CURDIR": "."}
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		code, _, _ := strings.Cut(line, "#")
		code = expand(code, variables)
		targets, needs, isRule := strings.Cut(code, ":")

		switch match := assignment.FindStringSubmatch(code); {
		case strings.HasPrefix(code, "\t"):
			if last := len(rules) - 1; last >= 0 {
				rules[last].recipe = append(rules[last].recipe, strings.Fields(code)...)
				rules[last].written = append(rules[last].written, writtenBy(code)...)
				for _, match := range generatorOutput.FindAllStringSubmatch(code, -1) {
					rules[last].filled = append(rules[last].filled, match[1])
				}
			}
		case match != nil:
			variables[match[1]] = strings.TrimSpace(match[2])
		case isRule && strings.TrimSpace(targets) != "":
			rules = append(rules, rule{targets: strings.Fields(targets), needs: strings.Fields(needs)})
		}
	}
	return rules
}

func expand(text string, variables map[string]string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	return regexp.MustCompile(`\$[({][^(){}]*[)}]|\$\*`).ReplaceAllStringFunc(text, func(use string) string {
		// The limit keeps variables that repeat each other from growing without end.
		if value, known := variables[strings.Trim(use, "$(){}")]; known && len(value) < 1000 {
			return value
		}
		return "*"
	})
}

// writtenBy returns the files that a line of a recipe sends output to, or copies to.
func writtenBy(line string) (written []string) {
	writes := regexp.MustCompile(`(?:>|\s-o\s|--output[ =]|\btee\s|\b(?:cp|mv)\s+(?:-\S+\s+)*\S+\s)\s*["']?([^\s"';&|]+)`)
	for _, match := range writes.FindAllStringSubmatch(line, -1) {
		written = append(written, match[1])
	}
	return written
}
