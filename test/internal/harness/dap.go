package harness

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strconv"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Editor is a client of the Debug Adapter Protocol, which sends what VS Code does for a remote attach.
type Editor struct {
	t          testing.TB
	connection net.Conn
	input      *bufio.Reader
	sent       int
	// events have arrived and have not been asked for.
	events []dapMessage
	thread int
}

type dapMessage struct {
	Type, Event, Message string
	RequestSeq           int `json:"request_seq"`
	Success              bool
	Body                 struct {
		Reason, Result string
		ThreadID       int
		StackFrames    []struct{ ID int }
	}
}

// AttachEditor attaches to a port, with a breakpoint on the line of a file that holds a text.
func AttachEditor(t testing.TB, port int, file, text string) *Editor {
	t.Helper()
	connection, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	fixture.Check(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	e := &Editor{t: t, connection: connection, input: bufio.NewReader(connection)}
	e.request("initialize", `{"adapterID": "go", "pathFormat": "path", "linesStartAt1": true, "columnsStartAt1": true}`)
	e.request("attach", `{"mode": "remote"}`)
	e.SetBreakpoint(file, text)
	e.request("configurationDone", `{}`)
	return e
}

// SetBreakpoint replaces a file's breakpoints by one, as an editor does when a save has moved it.
func (e *Editor) SetBreakpoint(file, text string) {
	e.t.Helper()
	const arguments = `{"source": {"path": %q}, "breakpoints": [{"line": %d}]}`
	e.request("setBreakpoints", fmt.Sprintf(arguments, file, LineOf(e.t, file, text)))
}

// Await waits for an event. Any other stop, or the end of the session, fails the test.
func (e *Editor) Await(event string) {
	e.t.Helper()
	for {
		for len(e.events) == 0 {
			e.read()
		}
		next := e.events[0]
		e.events = e.events[1:]
		isBreakpoint := next.Event == "stopped" && next.Body.Reason == "breakpoint"
		if isBreakpoint {
			e.thread = next.Body.ThreadID
		}
		switch {
		case next.Event == event && (event != "stopped" || isBreakpoint):
			return
		case next.Event == "stopped" || next.Event == "terminated":
			e.t.Fatalf("the editor waited for %q, and got %+v", event, next)
		}
	}
}

// Read returns the value of an expression where the controller has stopped.
func (e *Editor) Read(expression string) string {
	e.t.Helper()
	frame := e.request("stackTrace", fmt.Sprintf(`{"threadId": %d}`, e.thread)).Body.StackFrames[0]
	return e.request("evaluate", fmt.Sprintf(`{"expression": %q, "frameId": %d}`, expression, frame.ID)).Body.Result
}

// Continue lets the controller run.
func (e *Editor) Continue() {
	e.t.Helper()
	e.request("continue", fmt.Sprintf(`{"threadId": %d}`, e.thread))
}

// Restart presses the button that starts the controller anew.
func (e *Editor) Restart() {
	e.t.Helper()
	e.request("restart", `{"arguments": {"request": "attach", "mode": "remote"}}`)
}

// Disconnect ends the session, and asks Delve to leave the controller as it is.
func (e *Editor) Disconnect() {
	e.t.Helper()
	e.request("disconnect", `{"terminateDebuggee": false}`)
	_ = e.connection.Close()
}

func (e *Editor) request(command, arguments string) dapMessage {
	e.t.Helper()
	e.sent++
	body := fmt.Sprintf(`{"seq": %d, "type": "request", "command": %q, "arguments": %s}`, e.sent, command, arguments)
	_, err := fmt.Fprintf(e.connection, "Content-Length: %d\r\n\r\n%s", len(body), body)
	fixture.Check(e.t, err)
	for {
		if reply := e.read(); reply.Type == "response" {
			if reply.RequestSeq != e.sent || !reply.Success {
				e.t.Fatalf("%s, which is request %d, got %+v", command, e.sent, reply)
			}
			return reply
		}
	}
}

// read returns the next message, and queues it if it is an event.
func (e *Editor) read() (message dapMessage) {
	e.t.Helper()
	fixture.Check(e.t, e.connection.SetReadDeadline(time.Now().Add(fixture.Patience())))
	header, err := textproto.NewReader(e.input).ReadMIMEHeader()
	fixture.Check(e.t, err)
	length, err := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	fixture.Check(e.t, err)
	body, err := io.ReadAll(io.LimitReader(e.input, length))
	fixture.Check(e.t, err)
	fixture.Check(e.t, json.Unmarshal(body, &message))
	if message.Type == "event" {
		e.events = append(e.events, message)
	}
	return message
}
