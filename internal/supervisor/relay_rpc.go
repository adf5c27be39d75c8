package supervisor

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
)

// rpcClient is a client of Delve's JSON-RPC API, as `dlv connect` and GoLand are. There a command that runs the target
// is answered when the target stops.
type rpcClient struct {
	outer, inner io.Writer
	relay        *relay
	// The decoders read ahead, so each direction keeps one.
	requests, replies *json.Decoder

	mu     sync.Mutex
	drives bool
	// withEvents is what the client's last command had, for a client that then waits for events too.
	withEvents bool
	// running is the ID under which Delve runs the target for this client, and awaited the one under which the client
	// waits for the stop. Either is nil if there is none.
	running, awaited json.RawMessage
	// hidden are the IDs of runs that a restart has ended, whose replies the client must not get.
	hidden []string
	// unasked is set while the target runs in the name of a client that takes it for stopped. stop is Delve's reply if
	// that run has ended. The client's next command to run takes it over.
	unasked bool
	stop    *rpcReply
	// restarting is the ID of the client's last request to restart.
	restarting json.RawMessage
	// sent counts the relay's own requests.
	sent int
}

type rpcReply struct {
	ID     json.RawMessage `json:"id"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// rpcCommand is the part of Delve's DebuggerCommand that matters here.
type rpcCommand struct {
	Name       string `json:"name"`
	WithEvents bool   `json:",omitempty"`
}

// ownID starts the IDs of the relay's own requests.
const ownID = `"tilt-prepare-`

var runCommands = []string{"continue", "directionCongruentContinue", "next", "step", "stepOut"}

func newRPCClient(outer, inner io.Writer, r *relay) client {
	return &rpcClient{outer: outer, inner: inner, relay: r}
}

func (c *rpcClient) fromClient(input *bufio.Reader) error {
	if c.requests == nil {
		c.requests = json.NewDecoder(input)
	}
	var raw json.RawMessage
	if err := c.requests.Decode(&raw); err != nil {
		return err
	}

	var request struct {
		Method string          `json:"method"`
		ID     json.RawMessage `json:"id"`
		Params [1]struct {
			rpcCommand
			NonBlocking, Rebuild bool
		} `json:"params"`
	}
	_ = json.Unmarshal(raw, &request) // Other methods have parameters of other shapes.
	params := request.Params[0]

	// Delve would kill the controller, and then find that it cannot build it. Each save has done that already.
	if request.Method == "RPCServer.Restart" && params.Rebuild {
		raw = fmt.Appendf(nil, `{"method": "RPCServer.Restart", "params": [{}], "id": %s}`, request.ID)
	}

	c.relay.exclusive.RLock()
	defer c.relay.exclusive.RUnlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if request.Method == "RPCServer.Restart" {
		c.restarting = request.ID
	}
	switch {
	case request.Method == "RPCServer.Command" && slices.Contains(runCommands, params.Name):
		c.drives, c.withEvents, c.awaited = true, params.WithEvents, request.ID
		if c.unasked {
			c.unasked = false
			return c.deliverStop()
		}
		c.running = request.ID
	case c.unasked && !params.NonBlocking && request.Method != "RPCServer.GetEvents":
		// Delve would not answer until the target stops.
		c.unasked, c.stop = false, nil
		if c.running != nil {
			c.send(rpcCommand{Name: "halt"})
		}
	}

	_, err := c.inner.Write(append(raw, '\n'))
	return err
}

func (c *rpcClient) fromDelve(input *bufio.Reader) error {
	if c.replies == nil {
		c.replies = json.NewDecoder(input)
	}
	var reply rpcReply
	if err := c.replies.Decode(&reply); err != nil {
		return err
	}

	// Delve names a target only while that is stopped, which a new one is until the client has this reply.
	c.mu.Lock()
	hasRestarted := c.restarting != nil && bytes.Equal(reply.ID, c.restarting)
	c.mu.Unlock()
	if hasRestarted {
		c.relay.restarted()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch i := slices.Index(c.hidden, string(reply.ID)); {
	case i >= 0:
		c.hidden = slices.Delete(c.hidden, i, i+1)
		return nil
	case c.running != nil && bytes.Equal(reply.ID, c.running):
		c.running = nil
		if c.awaited == nil && !c.unasked {
			return nil
		}
		c.stop = &reply
		return c.deliverStop()
	case bytes.HasPrefix(reply.ID, []byte(ownID)):
		return nil
	}
	return json.NewEncoder(c.outer).Encode(reply)
}

// deliverStop answers the client's command, if it has given one and the target has stopped.
func (c *rpcClient) deliverStop() error {
	if c.stop == nil || c.awaited == nil {
		return nil
	}
	reply := *c.stop
	reply.ID, c.stop, c.awaited = c.awaited, nil, nil
	return json.NewEncoder(c.outer).Encode(reply)
}

// send sends a command of the relay's own, and returns its ID. The reader notices a broken connection.
func (c *rpcClient) send(command rpcCommand) json.RawMessage {
	c.sent++
	id := fmt.Appendf(nil, `%s%d"`, ownID, c.sent)
	_ = json.NewEncoder(c.inner).Encode(struct {
		Method string          `json:"method"`
		Params [1]rpcCommand   `json:"params"`
		ID     json.RawMessage `json:"id"`
	}{"RPCServer.Command", [1]rpcCommand{command}, id})
	return id
}

func (c *rpcClient) mute() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running != nil {
		c.hidden = append(c.hidden, string(c.running))
	}
	c.running, c.unasked, c.stop = nil, false, nil
}

// setBreakpointsAgain does nothing, since in this protocol Delve holds all that a client has asked for.
func (c *rpcClient) setBreakpointsAgain() []place { return nil }

func (c *rpcClient) interest() interest {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.awaited != nil:
		return awaitsStop
	case c.drives:
		return drives
	}
	return watches
}

func (c *rpcClient) unmute(resume bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if resume {
		// A client that was waiting has had its events with the halt.
		c.unasked = c.awaited == nil
		c.running = c.send(rpcCommand{Name: "continue", WithEvents: c.withEvents && c.unasked})
	}
}
