package why

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// An object keeps this many distinct events and log lines, and this many writes.
const (
	keptLines  = 8
	keptWrites = 100
)

// Line is an event or a line of a log, with its repeats folded.
type Line struct {
	// From is the provider, or the event's source.
	From    string    `json:"from"`
	Text    string    `json:"text"`
	IsError bool      `json:"error,omitempty"`
	Count   int       `json:"count"`
	Last    time.Time `json:"last"`
}

// fold adds a line to the distinct ones, which are in the order of their last times. An error is the last to be dropped.
func fold(lines []Line, line Line) []Line {
	if i := slices.IndexFunc(lines, func(l Line) bool { return l.From == line.From && l.Text == line.Text }); i >= 0 {
		line.Count += lines[i].Count
		if lines[i].Last.After(line.Last) {
			line.Last = lines[i].Last
		}
		lines = slices.Delete(lines, i, i+1)
	}
	lines = append(lines, line)
	slices.SortStableFunc(lines, func(a, b Line) int { return a.Last.Compare(b.Last) })

	if len(lines) > keptLines {
		i := max(0, slices.IndexFunc(lines[:keptLines/2], func(l Line) bool { return !l.IsError }))
		lines = slices.Delete(lines, i, i+1)
	}
	return lines
}

// indexBy groups the objects of some trees. Trees that refer to the same object each have their own copy of it.
func indexBy[Key comparable](trees []*Tree, keyOf func(*Object) Key) map[Key][]*Object {
	index := map[Key][]*Object{}
	for _, tree := range trees {
		for _, o := range tree.objects {
			index[keyOf(o)] = append(index[keyOf(o)], o)
		}
	}
	return index
}

// addEvents gives the objects their events. It reads the namespace's a page at a time.
func (s Sources) addEvents(ctx context.Context, namespace string, trees []*Tree) error {
	byUID := indexBy(trees, func(o *Object) types.UID { return o.meta.UID })
	delete(byUID, "")

	events := kube.Selection{Resource: corev1.SchemeGroupVersion.WithResource("events"), Namespace: namespace}
	return kube.Each(ctx, s.Client, events, func(e corev1.Event) {
		line := Line{
			From:    cmp.Or(e.Source.Component, e.ReportingController, "unknown"),
			IsError: e.Type == corev1.EventTypeWarning, Count: max(1, int(e.Count)), Last: cmp.Or(e.LastTimestamp, e.CreationTimestamp).Time,
		}
		if e.Series != nil {
			line.Count, line.Last = int(e.Series.Count), e.Series.LastObservedTime.Time
		}
		for _, o := range byUID[e.InvolvedObject.UID] {
			line.From = redact.OneLine(line.From)
			line.Text = strings.TrimPrefix(redact.OneLine(e.Reason)+": "+s.Secrets.OneLine(e.Message), ": ")
			o.Events = fold(o.Events, line)
		}
	})
}

// addLog gives the objects the controllers' lines about them. An earlier object of the same name had lines of its own.
func (s Sources) addLog(ctx context.Context, trees []*Tree) {
	byName, subjectOf := indexBy(trees, func(o *Object) string { return o.Name }), map[*Object]logs.Subject{}
	for _, tree := range trees {
		subject := tree.Subject()
		for _, o := range tree.objects {
			subjectOf[o] = subject
		}
	}

	masker := s.Secrets.Masker()
	for entry := range s.Logs.Entries(ctx) {
		var about []*Object
		for name := range (logs.Subject{}).Mentions(entry) {
			for _, o := range byName[name] {
				if !entry.At.Before(o.Created) && isAbout(entry, o) && !slices.Contains(about, o) && subjectOf[o].IsNamed(entry, name) {
					about = append(about, o)
				}
			}
		}
		for _, o := range about {
			o.Log = fold(o.Log, Line{entry.Provider, redact.OneLine(masker.Hide(entry.Summary())), entry.Level == logs.Error, 1, entry.At})
			if entry.Level == logs.Error && entry.At.After(s.Launched[entry.Provider]) {
				o.noteFailure(entry, masker)
			}
		}
	}
}

// isAbout reports whether an entry that has an object's name means that object. A Machine shares its name with others,
// and each line of a reconcile also names the owners.
func isAbout(entry *logs.Entry, o *Object) bool {
	if reconciled := entry.Reconciled(); reconciled.Kind != "" {
		return reconciled.Kind == o.Kind && cmp.Or(reconciled.Name, o.Name) == o.Name
	}
	return o.needsController() || entry.Field(o.Kind) != "" || strings.Contains(entry.Summary(), o.Kind)
}

// Write is one request that has written an object.
type Write struct {
	At time.Time `json:"at"`
	// By is a provider, or another user.
	By          string `json:"by"`
	Verb        string `json:"verb"`
	Subresource string `json:"subresource,omitempty"`
}

// Writer is a field manager of an object.
type Writer struct {
	// Manager is its own name, which for most controllers is "manager". Provider is set if the audit log tells which.
	Manager  string    `json:"manager"`
	Provider string    `json:"provider,omitempty"`
	Last     time.Time `json:"last,omitzero"`
	Fields   []string  `json:"fields"`

	finalizers []string
}

// Name returns the best name that is known.
func (w Writer) Name() string { return cmp.Or(w.Provider, w.Manager) }

// addWriters gives the objects their last writes, and their field managers.
func (s Sources) addWriters(trees []*Tree) {
	byKey := indexBy(trees, func(o *Object) [4]string { return [4]string{o.ref.Group(), o.resource, o.Namespace, o.Name} })
	if s.Audit != nil {
		accounts := logs.AccountsOf(s.Plan.Providers)
		for r := range logs.AuditedRequests(s.Audit) {
			for _, o := range byKey[[4]string{r.Group, r.Resource, r.Namespace, r.Name}] {
				if r.IsWrite() && r.At.After(o.Created.Add(-time.Second)) {
					o.Writes = append(o.Writes[max(0, len(o.Writes)+1-keptWrites):], Write{r.At, accounts.Name(r.User), r.Verb, r.Subresource})
				}
			}
		}
	}

	for _, tree := range trees {
		for _, o := range tree.objects {
			s.addManagers(o)
		}
	}
}

// addManagers gives an object its field managers, the last one first.
func (s Sources) addManagers(o *Object) {
	for _, entry := range o.meta.ManagedFields {
		writer := writerOf(entry)
		writer.Manager = redact.OneLine(writer.Manager)
		if by := o.onlyWriterAt(writer.Last, entry.Subresource); s.Plan.Provider(by) != nil {
			writer.Provider = by
		}
		o.Writers = append(o.Writers, writer)
	}
	slices.SortStableFunc(o.Writers, func(a, b Writer) int { return b.Last.Compare(a.Last) })
}

// writerOf lists the fields that a manager owns, as far as their second level.
func writerOf(entry metav1.ManagedFieldsEntry) Writer {
	writer := Writer{Manager: entry.Manager, Fields: []string{}}
	if entry.Time != nil {
		writer.Last = entry.Time.Time
	}

	var owned fieldpath.Set
	if entry.FieldsV1 == nil || owned.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
		return writer
	}
	for path := range owned.Leaves().All() {
		field := strings.TrimPrefix(path[:min(2, len(path))].String(), ".")
		if !slices.Contains(writer.Fields, field) {
			writer.Fields = append(writer.Fields, field)
		}
		if last := path[len(path)-1].Value; field == "metadata.finalizers" && last != nil && (*last).IsString() {
			writer.finalizers = append(writer.finalizers, (*last).AsString())
		}
	}
	return writer
}

// onlyWriterAt returns who wrote an object in the second that a field manager gives, or "" unless that was only one.
func (o *Object) onlyWriterAt(second time.Time, subresource string) (by string) {
	// The audit log does not say which object a create was for.
	if subresource == "" && second.Equal(o.Created) {
		return ""
	}
	for _, w := range o.Writes {
		if w.Subresource == subresource && w.At.Truncate(time.Second).Equal(second) {
			if by != "" && by != w.By {
				return ""
			}
			by = w.By
		}
	}
	return by
}
