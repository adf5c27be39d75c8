package why

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"
)

//go:embed page.html
var pageSource string

// colours is how many the page has for writers.
const colours = 7

// page is a report with the scale of its timeline.
type page struct {
	*Report
	start time.Time
	// Writers are those of all objects, in the order of their colours.
	Writers []string
}

// WritePage writes the report as one HTML file, with no script and nothing to fetch.
func (r *Report) WritePage(to io.Writer) error {
	p := &page{Report: r, start: r.Objects[0].Created}
	for _, o := range r.Objects {
		for _, write := range o.Writes {
			if !slices.Contains(p.Writers, write.By) {
				p.Writers = append(p.Writers, write.By)
			}
		}
	}
	slices.Sort(p.Writers)

	parsed, err := template.New("page").Funcs(template.FuncMap{
		"clock":       func(at time.Time) string { return at.Local().Format(time.TimeOnly) },
		"class":       func(state string) string { return strings.ReplaceAll(state, " ", "-") },
		"more":        andMore,
		"errorsFirst": errorsFirst,
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	return parsed.Execute(to, p)
}

// X returns the place of a time on the timeline, which runs from the Cluster's creation until now.
func (p *page) X(at time.Time) string {
	share := at.Sub(p.start).Seconds() / max(1, p.At.Sub(p.start).Seconds())
	return fmt.Sprintf("%.1f%%", 1+98*min(1, max(0, share)))
}

// Ticks returns the times that the axis names.
func (p *page) Ticks() []time.Time {
	return []time.Time{p.start, p.start.Add(p.At.Sub(p.start) / 2), p.At}
}

// Colour returns the number of a writer's colour.
func (p *page) Colour(writer string) int { return slices.Index(p.Writers, writer) % colours }

// IsOpen reports whether an object's details are shown from the start.
func (p *page) IsOpen(index int) bool { return !p.IsHealthy && p.Causes[0].Object == index }
