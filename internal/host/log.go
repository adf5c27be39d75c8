package host

import (
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// controllerLog reads a controller's log on its way to the user, for signs of what the controller lacks.
// controller-runtime's own words for a missing CRD are buried in retries, and its health check passes meanwhile.
type controllerLog struct {
	to io.Writer
	// asked gets a value when the controller asks for a CRD for the first time.
	asked chan struct{}
	// hasProblem gets a value for each line, from the first that tells of a missing CRD or of a denied watch.
	hasProblem chan struct{}

	mu    sync.Mutex
	lines command.LineWriter
	// lastLines are its last words, without the frames of a stack.
	lastLines []string
	takenPort int
	// unknownFlag is the name of a flag that it has refused. The usage text that follows hides that from its last words.
	unknownFlag string
	// foreignGroups are those that its roles name and no provider ships.
	foreignGroups []string
	lacks         []*lack
	// dispensable are the CRDs that a binary has asked for once, and then done without.
	dispensable map[deploy.NeededCRD]bool
	// denials are its watches that were denied, and reviews counts how often each was found to be so still.
	denials []denial
	reviews map[denial]int
}

func newControllerLog(to io.Writer) *controllerLog {
	l := &controllerLog{
		to: to, asked: make(chan struct{}, 1), hasProblem: make(chan struct{}, 1),
		dispensable: map[deploy.NeededCRD]bool{}, reviews: map[denial]int{},
	}
	l.lines.Take = l.read
	return l
}

// nudge gives a channel a value, unless it has one.
func nudge(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// keptLines is how many lines count as a controller's last words.
const keptLines = 4

var (
	portInUse = regexp.MustCompile(`listen tcp\S* \S*:(\d+): bind: address already in use`)
	// flagRefused matches the errors of pflag and of Go's own flag package.
	flagRefused = regexp.MustCompile(`^(?:Error: )?(?:unknown flag|flag provided but not defined): (-[\w.-]+)$`)
	// A stack has two lines for each frame: the function, and then its place.
	stackPlace = regexp.MustCompile(`^\t\S+\.(go|s):\d+( \+0x\w+.*)?$`)
	// noWords matches an empty line, the start of a stack, and Delve's greeting.
	noWords = regexp.MustCompile(`^(\s*|goroutine \d+ .*\]:|API server listening at: .*)$`)
)

func (l *controllerLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.to.Write(data); err != nil {
		return 0, err
	}
	return l.lines.Write(data)
}

func (l *controllerLog) read(line string) {
	switch {
	case noWords.MatchString(line):
	case stackPlace.MatchString(line):
		l.lastLines = l.lastLines[:max(0, len(l.lastLines)-1)]
	default:
		// One more is kept, since the last may turn out to be a frame.
		l.lastLines = append(l.lastLines[max(0, len(l.lastLines)-keptLines):], line)
	}

	if strings.Contains(line, "address already in use") {
		if match := portInUse.FindStringSubmatch(line); match != nil {
			l.takenPort, _ = strconv.Atoi(match[1]) // The pattern matches only digits.
		}
	}
	if match := flagRefused.FindStringSubmatch(line); match != nil {
		l.unknownFlag = match[1]
	}
	l.readLacks(line)
	l.readDenials(line)
	if len(l.lacks)+len(l.denials) > 0 {
		nudge(l.hasProblem)
	}
}

// listenFor makes any mention of one of some API groups count as asking for its CRDs.
func (l *controllerLog) listenFor(groups []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.foreignGroups = groups
}

// forget drops what an earlier process has said.
func (l *controllerLog) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = command.LineWriter{Take: l.read}
	l.lastLines, l.lacks, l.denials, l.takenPort, l.unknownFlag = nil, nil, nil, 0, ""
	clear(l.reviews)
}

// lastWords returns the last lines, and the port that the controller has found taken, or 0.
func (l *controllerLog) lastWords() (lines []string, takenPort int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines = slices.Clone(l.lastLines)
	if last := l.lines.Unfinished(); last != "" {
		lines = append(lines, last)
	}
	return lines[max(0, len(lines)-keptLines):], l.takenPort
}

// refusedFlag returns the flag that the controller has said it does not know, or "".
func (l *controllerLog) refusedFlag() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unknownFlag
}
