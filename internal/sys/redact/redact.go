// Package redact makes text from other programs safe to show: it masks secrets, and escapes control codes.
//
// Only free text is masked, where it enters this program and before it is encoded: what a command or a controller
// prints, and the messages of a server. Our own output is never masked, since a secret may be a common word, and
// would then change paths, names and keys. Start at Secrets, which a context carries.
package redact

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/kballard/go-shellquote"
)

// Mask stands in for a secret.
const Mask = "[hidden]"

const (
	// minLength keeps a value such as "1" from garbling every line.
	minLength = 4
	// longLength is the length from which a secret is masked wherever it stands, and is published. A shorter one is
	// masked only as a word of its own, so that "test" leaves provider-test/main.go alone.
	longLength = 8
)

// Secrets is a growing set of values to mask. Its zero value is empty, and it is safe for concurrent use.
type Secrets struct {
	mu sync.Mutex
	// short and long are the forms that were added, in their order. isKnown has the fingerprints of both.
	short   []string
	long    []fingerprint
	isKnown map[fingerprint]bool

	followed []*followedFile
	shared   SharedFile
	// masker is nil until it is needed after a change.
	masker *Masker
}

type secretsKey struct{}

// WithSecrets returns a context in which foreign text is masked with some secrets.
func WithSecrets(ctx context.Context, secrets *Secrets) context.Context {
	return context.WithValue(ctx, secretsKey{}, secrets)
}

// From returns a context's secrets, or an empty set if it has none.
func From(ctx context.Context) *Secrets {
	if secrets, found := ctx.Value(secretsKey{}).(*Secrets); found {
		return secrets
	}
	return &Secrets{}
}

// Add masks values from now on, in each of the forms in which a program may print them.
func (s *Secrets) Add(values ...string) {
	for _, value := range values {
		for _, form := range formsOf(value) {
			s.addForm(form)
		}
	}
}

func (s *Secrets) addForm(form string) {
	form = strings.TrimSpace(form)
	if !isWorthMasking(form) {
		return
	}
	added := fingerprintOf(form)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isKnown[added] {
		return
	}
	if s.isKnown == nil {
		s.isKnown = map[fingerprint]bool{}
	}
	s.isKnown[added], s.masker = true, nil
	if len(form) < longLength {
		s.short = append(s.short, form)
	} else {
		s.long = append(s.long, added)
	}
}

// AddNamed masks a value if its name suggests a credential, and otherwise only the credentials of any URL in it.
func (s *Secrets) AddNamed(name, value string) {
	// A number this short is a count or a port.
	if _, err := strconv.ParseUint(value, 10, 16); LooksSecret(name) && err != nil {
		s.Add(value)
	}
	s.Add(credentialsInURLs(value)...)
}

// AddData masks the value under one key of a Secret that someone else has made. Such Secrets also hold names, regions
// and certificates, which stay readable.
func (s *Secrets) AddData(key, value string) {
	if len(value) >= longLength && !looksPublic(key) {
		s.Add(value)
	}
	s.AddNamed(key, value)
}

// AddArgs is AddNamed for each URL, HTTP header, NAME=VALUE and -NAME VALUE among a command's arguments.
func (s *Secrets) AddArgs(args []string) {
	for i, arg := range args {
		s.addArgument("", arg)
		s.Add(credentialsInHeaders(arg)...)

		if i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && !strings.HasPrefix(arg, "-") {
			s.addArgument(args[i-1], arg)
		}

		// The value may be an assignment itself, as in -X=NAME=VALUE.
		for name, value, found := strings.Cut(arg, "="); found; name, value, found = strings.Cut(value, "=") {
			s.addArgument(name, value)
		}
	}
}

func (s *Secrets) addArgument(name, value string) {
	if !isReference(value) {
		s.AddNamed(name, value)
	}
}

// AddCommandLine is AddArgs for arguments in one text, with quotes as a shell has them.
func (s *Secrets) AddCommandLine(text string) {
	s.AddArgs(strings.Fields(strings.NewReplacer(`"`, "", "'", "", ";", " ").Replace(text)))
	s.Add(credentialsInHeaders(text)...)
	quoted, _ := shellquote.Split(text) // It returns the words before an open quote.
	s.AddArgs(quoted)
}

// Masker returns what masks the secrets that are known now. It spares a caller with many texts a look at the followed
// files for each.
func (s *Secrets) Masker() *Masker {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.followed {
		if file.refresh() {
			s.masker = nil
		}
	}

	if s.masker == nil {
		long := slices.Clone(s.long)
		for _, file := range s.followed {
			long = append(long, file.fingerprints...)
		}
		s.masker = newMasker(s.short, long)
	}
	return s.masker
}

// Hide returns free text with the secrets masked.
func (s *Secrets) Hide(text string) string {
	if text == "" {
		return "" // This spares a look at the followed files.
	}
	return s.Masker().Hide(text)
}

// OneLine makes free text from a cluster fit into a table: masked, and on one line. The mask comes first, since a
// secret whose spaces were changed would not be recognised.
func (s *Secrets) OneLine(text string) string { return OneLine(s.Hide(text)) }

// OneLine returns a text with one space in place of each run of spaces and control codes.
func OneLine(text string) string {
	isGap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(text, isGap), " ")
}

// HideArgs adds the credentials among a command's arguments, and returns the arguments with their values masked.
// The names of flags stay as they are.
func (s *Secrets) HideArgs(args []string) []string {
	s.AddArgs(args)
	hidden := make([]string, len(args))
	for i, arg := range args {
		name := flagName().FindString(arg)
		hidden[i] = name + s.Hide(URLs(arg[len(name):]))
	}
	return hidden
}
