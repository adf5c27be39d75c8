package kustomize

import (
	"bufio"
	"io"
	"log"
	"os"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/types"
)

// filter hides the notices about deprecated fields, which most providers have. kustomize writes them straight to
// os.Stderr and to the standard logger, and has no option to stop that. So while a kustomization that draws a notice is
// built, both go through the filter, which passes on all else that the program writes.
var filter struct {
	sync.Mutex
	allowed bool
	users   int
	restore func()
}

// HideNotices lets builds replace os.Stderr and the standard logger's output in order to hide kustomize's notices. Only a
// main package may call it, since those belong to the program and not to a library.
func HideNotices() {
	filter.Lock()
	defer filter.Unlock()
	filter.allowed = true
}

// noticeFilter is one run's hold on the filter.
type noticeFilter struct{ held bool }

// holdFor starts the filter if a kustomization will draw a notice, and the program allows that.
func (n *noticeFilter) holdFor(k types.Kustomization) {
	drawsNoNotice := len(*k.CheckDeprecatedFields()) == 0 && k.SortOptions == nil
	if n.held || drawsNoNotice {
		return
	}

	filter.Lock()
	defer filter.Unlock()
	if !filter.allowed {
		return
	}
	n.held = true
	filter.users++
	if filter.users == 1 {
		filter.restore = startFilter()
	}
}

func (n *noticeFilter) release() {
	if !n.held {
		return
	}
	filter.Lock()
	defer filter.Unlock()
	filter.users--
	if filter.users == 0 {
		filter.restore()
	}
}

// endMark follows the last text that must be passed on before os.Stderr is put back.
const endMark = "\x00tilt-prepare: end of the filter\n"

func startFilter() (restore func()) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	stderr, logOutput := os.Stderr, log.Writer()
	drained := make(chan struct{})

	// The writer is never closed, since other code may have kept it as its os.Stderr. The copying ends once the garbage
	// collector closes it.
	go func() {
		defer reader.Close()
		for lines := bufio.NewReader(reader); ; {
			line, err := lines.ReadString('\n')
			text, isEnd := strings.CutSuffix(line, endMark)
			text, _, _ = strings.Cut(text, "# Warning: '")
			_, _ = io.WriteString(stderr, text)
			if isEnd {
				close(drained)
			}
			if err != nil {
				return
			}
		}
	}()

	os.Stderr = writer
	log.SetOutput(logFilter{logOutput})
	return func() {
		os.Stderr = stderr
		log.SetOutput(logOutput)
		if _, err := io.WriteString(writer, endMark); err == nil {
			<-drained
		}
	}
}

// logFilter drops the notices that kustomize gives to the standard logger.
type logFilter struct{ to io.Writer }

func (f logFilter) Write(entry []byte) (int, error) {
	for _, notice := range []string{
		"well-defined vars that were never replaced", "MakePrimitiveReplacer:", "Sorting order is set both in",
	} {
		if strings.Contains(string(entry), notice) {
			return len(entry), nil
		}
	}
	return f.to.Write(entry)
}
