package supervisor

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/textproto"
	"strconv"
	"sync"
	"time"
)

// firstOwnSeq numbers the relay's own requests, far above a client's.
const firstOwnSeq = 1 << 30

// dapClient is a client of the Debug Adapter Protocol, as VS Code is. There a stop is an event.
type dapClient struct {
	outer, inner io.Writer
	restarting   *sync.RWMutex
	// paused is told when Delve has answered the relay's own pause.
	paused chan struct{}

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
	Event      string          `json:"event,omitempty"`
	Body       json.RawMessage `json:"body,omitempty"`
}

func newDAPClient(outer, inner io.Writer, restarting *sync.RWMutex) client {
	return &dapClient{
		outer: outer, inner: inner, restarting: restarting,
		paused: make(chan struct{}, 1), breakpoints: map[string]json.RawMessage{},
	}
}

func readDAP(input *bufio.Reader) (raw []byte, message dapMessage, err error) {
	header, err := textproto.NewReader(input).ReadMIMEHeader()
	if err != nil {
		return nil, message, err
	}
	length, _ := strconv.ParseInt(header.Get("Content-Length"), 10, 64) // An empty body is no JSON.
	if raw, err = io.ReadAll(io.LimitReader(input, length)); err != nil {
		return nil, message, err
	}
	return raw, message, json.Unmarshal(raw, &message)
}

func writeDAP(to io.Writer, raw []byte) error {
	_, err := fmt.Fprintf(to, "Content-Length: %d\r\n\r\n%s", len(raw), raw)
	return err
}

func (c *dapClient) fromClient(input *bufio.Reader) error {
	raw, request, err := readDAP(input)
	if err != nil {
		return err
	}
	c.restarting.RLock()
	defer c.restarting.RUnlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch request.Command {
	case "configurationDone", "continue", "next", "stepIn", "stepOut":
		c.drives, c.stopped = true, false
	case "setBreakpoints":
		var arguments struct{ Source struct{ Path string } }
		if json.Unmarshal(request.Arguments, &arguments) == nil {
			c.breakpoints[arguments.Source.Path] = request.Arguments
		}
	}
	return writeDAP(c.inner, raw)
}

func (c *dapClient) fromDelve(input *bufio.Reader) error {
	raw, message, err := readDAP(input)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case message.RequestSeq >= firstOwnSeq:
		if message.Command == "pause" && len(c.paused) == 0 {
			c.paused <- struct{}{}
		}
		return nil
	case message.Event == "stopped" && c.muted:
		return nil
	case message.Event == "stopped":
		c.stopped = true
	}
	return writeDAP(c.outer, raw)
}

// send sends a request of the relay's own. The reader notices a broken connection.
func (c *dapClient) send(command string, arguments json.RawMessage) {
	c.sent++
	raw, _ := json.Marshal(dapMessage{Seq: firstOwnSeq + c.sent, Type: "request", Command: command, Arguments: arguments})
	_ = writeDAP(c.inner, raw)
}

// mute pauses through the client's own session, which takes another's halt for a reason to continue.
func (c *dapClient) mute() {
	c.mu.Lock()
	c.muted = true
	isDriving := c.drives
	if isDriving {
		c.send("pause", json.RawMessage(`{"threadId": 1}`))
	}
	c.mu.Unlock()
	if isDriving {
		select {
		case <-c.paused:
		case <-time.After(haltPatience):
		}
	}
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
	for _, arguments := range c.breakpoints {
		c.send("setBreakpoints", arguments)
	}
	if resume {
		c.stopped = false
		c.send("continue", json.RawMessage(`{"threadId": 1}`))
		body := json.RawMessage(`{"threadId": 1, "allThreadsContinued": true}`)
		raw, _ := json.Marshal(dapMessage{Type: "event", Event: "continued", Body: body})
		_ = writeDAP(c.outer, raw)
	}
}
