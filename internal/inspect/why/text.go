package why

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// These bounds keep the text to a screen. The JSON and the page have all.
const (
	shownCauses = 3
	shownLines  = 3
	causeWidth  = 400
	detailWidth = 200
	reasonWidth = 70
)

// Headline says how the Cluster stands.
func (r *Report) Headline() string {
	cluster := r.Objects[0]
	switch {
	case r.IsHealthy:
		return fmt.Sprintf("%s is healthy: all its objects are ready", cluster.ref)
	case cluster.State == Deleting:
		return fmt.Sprintf("%s has been deleting for %s", cluster.ref, age(cluster.Deleted))
	case cluster.State == Ready:
		return fmt.Sprintf("%s says that it is ready, but has a problem", cluster.ref)
	}
	return fmt.Sprintf("%s is not ready, %s after it was created", cluster.ref, age(cluster.Created))
}

// Text returns the causes, what is known of the first one's object, and the headline with the tree.
func (r *Report) Text() string {
	var text strings.Builder
	for i, cause := range r.Causes[:min(len(r.Causes), shownCauses)] {
		label := "Also: "
		if i == 0 {
			label = "Cause:"
		}
		fmt.Fprintf(&text, "%s %s%s\n", label, cutMiddle(cause.Message, causeWidth), andMore(cause.More))
		isFirstOfType := i == 0 || cause.Type != r.Causes[i-1].Type
		if cause.Cure != "" && isFirstOfType {
			fmt.Fprintf(&text, "       %s\n", cause.Cure)
		}
	}
	if more := len(r.Causes) - shownCauses; more > 0 {
		fmt.Fprintf(&text, "Also:  %d more, which `--output html` shows\n", more)
	}

	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if !r.IsHealthy {
		r.Objects[r.Causes[0].Object].writeDetails(columns)
		fmt.Fprintln(columns)
	}
	fmt.Fprintf(columns, "%s.\n", r.Headline())
	r.Objects[0].writeTree(columns, "", "", 0)
	_ = columns.Flush() // A Builder does not fail.

	for _, lack := range r.Lacks {
		fmt.Fprintf(&text, "Not read: %s\n", lack)
	}
	return text.String()
}

func cut(text string, width int) string {
	if letters := []rune(text); len(letters) > width {
		return string(letters[:width-1]) + "…"
	}
	return text
}

// cutMiddle shortens a text and keeps its end, where a wrapped error has its cause.
func cutMiddle(text string, width int) string {
	if letters := []rune(text); len(letters) > width {
		return string(letters[:width/2-1]) + "…" + string(letters[len(letters)-width/2:])
	}
	return text
}

func andMore(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more like it)", count)
}

// String returns the line with its source, age and repeats.
func (l Line) String() string {
	repeats := ""
	if l.Count > 1 {
		repeats = fmt.Sprintf(", %d times", l.Count)
	}
	return fmt.Sprintf("%s, %s ago%s: %s", l.From, age(l.Last), repeats, l.Text)
}

func (w Writer) String() string {
	if w.Last.IsZero() {
		return w.Name() + ": " + strings.Join(w.Fields, ", ")
	}
	return fmt.Sprintf("%s, %s ago: %s", w.Name(), age(w.Last), strings.Join(w.Fields, ", "))
}

func (o *Object) writeDetails(to *tabwriter.Writer) {
	fmt.Fprintf(to, "\n%s\n", o.ref)
	section := func(title string, width int, lines []string) {
		for _, line := range lines[:min(len(lines), shownLines)] {
			fmt.Fprintf(to, "  %s\t%s\n", title, cut(line, width))
			title = ""
		}
	}

	// A controller's error often has the name that its condition leaves out.
	section("Log", causeWidth, texts(errorsFirst(o.Log)))
	section("Conditions", detailWidth, texts(slices.DeleteFunc(slices.Clone(o.Conditions), func(c Condition) bool { return !c.IsUnhealthy })))
	section("Finalizers", detailWidth, o.Finalizers)
	section("Events", detailWidth, texts(errorsFirst(o.Events)))
	section("Writers", detailWidth, texts(o.Writers))
}

func texts[T fmt.Stringer](items []T) (all []string) {
	for _, item := range items {
		all = append(all, item.String())
	}
	return all
}

// errorsFirst returns the errors and then the other lines, each with the last one first.
func errorsFirst(lines []Line) []Line {
	lines = slices.Clone(lines)
	slices.Reverse(lines)
	slices.SortStableFunc(lines, func(a, b Line) int { return count(b.IsError) - count(a.IsError) })
	return lines
}

// writeTree writes an object and those below it that have a state. Siblings that stand alike take one place.
func (o *Object) writeTree(to *tabwriter.Writer, branch, indent string, more int) {
	fmt.Fprintf(to, "%s%s%s\t%s\n", branch, o, andMore(more), strings.TrimSuffix(o.State+": "+cut(o.Reason, reasonWidth), ": "))

	var shown []*Object
	alike := map[string]int{}
	for _, child := range o.children {
		if shape := child.shape(); shape != "" {
			alike[shape]++
			if alike[shape] == 1 {
				shown = append(shown, child)
			}
		}
	}
	for i, child := range shown {
		if more := alike[child.shape()] - 1; i < len(shown)-1 {
			child.writeTree(to, indent+"├─ ", indent+"│  ", more)
		} else {
			child.writeTree(to, indent+"└─ ", indent+"   ", more)
		}
	}
}

// shape is the same for two objects whose trees have the same kinds and states. It is "" if none has a state.
func (o *Object) shape() string {
	var below []string
	for _, child := range o.children {
		below = append(below, child.shape())
	}
	slices.Sort(below)
	if all := strings.Join(below, ""); o.State+all != "" {
		return o.Kind + o.State + "(" + all + ")"
	}
	return ""
}
