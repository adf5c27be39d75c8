package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"time"
)

// Status is what the supervisor knows of its controller.
type Status struct {
	// Binary is the BinaryID of the binary that runs, or that will run next.
	Binary string `json:"binary"`
	// Problem says why the controller is not ready. It is "" if it is.
	Problem string `json:"problem,omitempty"`
	// Paused says where a debugger holds it.
	Paused string `json:"paused,omitempty"`
	// CrashLoop is set while that binary keeps ending.
	CrashLoop bool `json:"crash_loop,omitempty"`
	// IsLasting is set if the controller runs, and its problem is a LastingError.
	IsLasting bool `json:"lasting,omitempty"`
}

// HasFailed reports whether waiting is unlikely to end the problem.
func (s Status) HasFailed() bool { return s.CrashLoop || s.IsLasting }

// request is what a command asks of the supervisor. Without Start, it asks for the status.
type request struct {
	Start bool
	// Again starts the controller anew even if that binary runs well.
	Again bool
	// Path is a new binary, which the supervisor takes away.
	Path string
	// Wait delays the reply until the controller is ready or has crashed.
	Wait bool
}

type reply struct {
	Status  Status
	Message string
	Failed  bool
}

// BinaryID tells one binary from another. It is a checksum, which takes milliseconds where a hash would delay a reload.
func BinaryID(binary io.Reader) (string, error) {
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, binary)
	return fmt.Sprintf("%d-%x", size, sum.Sum32()), err
}

// FileID returns the BinaryID of a file.
func FileID(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return BinaryID(file)
}

// container is where the commands run.
type container struct {
	// root starts the paths of the layout. It is "" in a pod.
	root   string
	stdin  io.Reader
	stdout io.Writer
}

// Main is the program that runs in the pod. It returns the exit code.
func Main(args []string) int {
	if err := (container{stdin: os.Stdin, stdout: os.Stdout}).run(args); err != nil {
		fmt.Fprintln(os.Stderr, "tilt-supervisor:", err)
		return 1
	}
	return 0
}

func (c container) run(args []string) error {
	usage := errors.New("usage: tilt-supervisor serve [flags] -- ARGS | reload | start | restart | load ID | status | ready")
	if len(args) == 0 {
		return usage
	}
	switch args[0] {
	case "serve":
		return c.serve(args[1:])
	case "reload":
		return c.start(request{Start: true, Path: c.root + IncomingPath, Wait: true})
	case "start":
		return c.start(request{Start: true})
	case "restart":
		return c.start(request{Start: true, Again: true})
	case "load":
		return c.load(args[len(args)-1])
	case "status":
		answer, err := c.ask(request{})
		return errors.Join(err, json.NewEncoder(c.stdout).Encode(answer.Status))
	case "ready":
		answer, err := c.ask(request{})
		if answer.Status.Problem != "" {
			return errors.New(answer.Status.Problem)
		}
		return err
	}
	return usage
}

// load receives a binary under a name of its own, since Tilt may be sending another.
func (c container) load(id string) error {
	file, err := os.CreateTemp(c.root+LiveDir, "loading")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	received, err := BinaryID(io.TeeReader(c.stdin, file))
	err = errors.Join(err, file.Chmod(0o755), file.Close())
	if err != nil {
		return err
	}
	if received != id {
		return errors.New("the binary did not arrive whole")
	}
	return c.start(request{Start: true, Path: file.Name()})
}

func (c container) start(r request) error {
	answer, err := c.ask(r)
	if answer.Failed {
		return errors.New("the reload failed\n" + answer.Message)
	}
	fmt.Fprintln(c.stdout, answer.Message)
	return err
}

func (c container) ask(r request) (answer reply, err error) {
	// Tilt updates a new container the moment it runs, which may be before the supervisor listens.
	connection, err := net.Dial("unix", c.root+socketPath)
	for deadline := time.Now().Add(5 * time.Second); err != nil && time.Now().Before(deadline); {
		time.Sleep(pollInterval)
		connection, err = net.Dial("unix", c.root+socketPath)
	}
	if err != nil {
		return answer, err
	}
	defer connection.Close()
	if err := json.NewEncoder(connection).Encode(r); err != nil {
		return answer, err
	}
	err = json.NewDecoder(connection).Decode(&answer)
	return answer, err
}
