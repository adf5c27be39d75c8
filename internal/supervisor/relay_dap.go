package supervisor

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/textproto"
	"strconv"
	"strings"
	"sync"
	"time"
)

// firstOwnSeq numbers the relay's own requests, far above a client's.
const firstOwnSeq = 1 << 30

// dapClient is a client of the Debug Adapter Protocol, as VS Code is. There a stop is an event.
type dapClient struct {
	outer, inner io.Writer
	relay        *relay
	// heard gets the responses to the relay's own requests, and the stops that a muted client is not told of.
	heard chan dapMessage
	// gone is closed when nothing more can be heard.
	gone chan struct{}

	mu                     sync.Mutex
	muted, drives, stopped bool
	// breakpoints are the arguments of the last setBreakpoints for each file. An editor sends them as it saves, when
	// the old binary may not have those lines.
	breakpoints map[string]json.RawMessage
	sent        int
}

// dapMessage is the part of a request, a response or an event that matters here.
type dapMessage struct {
	Seq        int             `json:"seq"`
	Type       string          `json:"type"`
	Command    string          `json:"command,omitempty"`
	Arguments  json.RawMessage `json:"arguments,omitempty"`
	RequestSeq int             `json:"request_seq,omitempty"`
	Success    *bool           `json:"success,omitempty"`
	Message    string          `json:"message,omitempty"`
	Event      string          `json:"event,omitempty"`
	Body       json.RawMessage `json:"body,omitempty"`
}

// dapBreakpoints is the part of the arguments of setBreakpoints, or of its response's body, that matters here.
type dapBreakpoints struct {
	Source      struct{ Path string }
	Breakpoints []struct {
		Line     int
		Verified bool
		Message  string
	}
}

// anyThread is the arguments of a request that Delve applies to all goroutines.
var anyThread = json.RawMessage(`{"threadId": 1}`)

func newDAPClient(outer, inner io.Writer, r *relay) client {
	return &dapClient{
		outer: outer, inner: inner, relay: r,
		heard: make(chan dapMessage, 16), gone: make(chan struct{}), breakpoints: map[string]json.RawMessage{},
	}
}

func readDAP(input *bufio.Reader) (raw []byte, message dapMessage, err error) {
	header, err := textproto.NewReader(input).ReadMIMEHeader()
	if err != nil {
		return nil, message, err
	}
	length, _ := strconv.ParseInt(header.Get("Content-Length"), 10, 64) // An empty body is no JSON.
	raw, err = io.ReadAll(io.LimitReader(input, length))
	if err != nil {
		return nil, message, err
	}
	return raw, message, json.Unmarshal(raw, &message)
}

func writeDAP(to io.Writer, raw []byte) error {
	_, err := fmt.Fprintf(to, "Content-Length: %d\r\n\r\n%s", len(raw), raw)
	return err
}

// writeOwn sends a message that the relay has made. The readers notice a broken connection.
func writeOwn(to io.Writer, message dapMessage) {
	raw, _ := json.Marshal(message) // This value can always be encoded.
	_ = writeDAP(to, raw)           // The other end may have gone.
}

func (c *dapClient) fromClient(input *bufio.Reader) error {
	raw, request, err := readDAP(input)
	if err != nil {
		return err
	}
	if request.Command == "restart" {
		c.restart(request)
		return nil
	}

	c.relay.exclusive.RLock()
	defer c.relay.exclusive.RUnlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch request.Command {
	case "configurationDone", "continue", "next", "stepIn", "stepOut":
		c.drives, c.stopped = true, false
	case "setBreakpoints":
		var arguments dapBreakpoints
		if json.Unmarshal(request.Arguments, &arguments) == nil {
			c.breakpoints[arguments.Source.Path] = request.Arguments
		}
	}
	return writeDAP(c.inner, raw)
}

// restart answers a request in Delve's place, which would kill the controller and then find that it cannot build it.
func (c *dapClient) restart(request dapMessage) {
	err := c.relay.restart()
	success := err == nil
	response := dapMessage{Type: "response", Command: request.Command, RequestSeq: request.Seq, Success: &success}
	if err != nil {
		response.Message = err.Error()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	writeOwn(c.outer, response)
}

func (c *dapClient) fromDelve(input *bufio.Reader) (err error) {
	defer func() {
		if err != nil {
			close(c.gone)
		}
	}()
	raw, message, err := readDAP(input)
	if err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	isStop := message.Event == "stopped"
	c.stopped = c.stopped || isStop
	isOwnAnswer, isMutedStop := message.RequestSeq >= firstOwnSeq, isStop && c.muted
	if !isOwnAnswer && !isMutedStop {
		return writeDAP(c.outer, raw)
	}
	select {
	case c.heard <- message:
	default:
	}
	return nil
}

// send sends a request of the relay's own, and returns its number. The caller holds mu.
func (c *dapClient) send(command string, arguments json.RawMessage) int {
	for len(c.heard) > 0 {
		<-c.heard
	}
	c.sent++
	writeOwn(c.inner, dapMessage{Seq: firstOwnSeq + c.sent, Type: "request", Command: command, Arguments: arguments})
	return firstOwnSeq + c.sent
}

// await returns the first wanted message that is heard, or an empty one if none comes.
func (c *dapClient) await(isWanted func(dapMessage) bool) dapMessage {
	for limit := time.After(haltPatience); ; {
		select {
		case message := <-c.heard:
			if isWanted(message) {
				return message
			}
		case <-c.gone:
			return dapMessage{}
		case <-limit:
			return dapMessage{}
		}
	}
}

// mute pauses through the client's own session, which takes another's halt for a reason to continue. It waits for the
// stop's event, which may come after the response, so that none is on its way when the client is unmuted.
func (c *dapClient) mute() {
	c.mu.Lock()
	c.muted = true
	isRunning := c.drives && !c.stopped
	if isRunning {
		c.send("pause", anyThread)
	}
	c.mu.Unlock()

	if isRunning {
		c.await(func(message dapMessage) bool { return message.Event == "stopped" })
	}
}

func (c *dapClient) setBreakpointsAgain() (withoutCode []place) {
	// The client can send nothing now, so its breakpoints do not change.
	for path, arguments := range c.breakpoints {
		c.mu.Lock()
		seq := c.send("setBreakpoints", arguments)
		c.mu.Unlock()
		response := c.await(func(message dapMessage) bool { return message.RequestSeq == seq })

		// An editor also sends the breakpoints that it has in other programs' files.
		var asked, got dapBreakpoints
		_, _ = json.Unmarshal(arguments, &asked), json.Unmarshal(response.Body, &got)
		for i, set := range got.Breakpoints[:min(len(got.Breakpoints), len(asked.Breakpoints))] {
			if !set.Verified && !strings.HasPrefix(set.Message, "could not find file") {
				withoutCode = append(withoutCode, place{path, asked.Breakpoints[i].Line})
			}
		}
	}
	return withoutCode
}

func (c *dapClient) interest() interest {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !c.drives:
		return watches
	case c.stopped:
		return drives
	}
	return awaitsStop
}

func (c *dapClient) unmute(resume bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.muted = false
	if resume {
		c.stopped = false
		c.send("continue", anyThread)
		body := json.RawMessage(`{"threadId": 1, "allThreadsContinued": true}`)
		writeOwn(c.outer, dapMessage{Type: "event", Event: "continued", Body: body})
	}
}
