package supervisor

import (
	"io"
	"net"
	"net/rpc/jsonrpc"
	"testing"
)

func TestADelveThatDoesNotAnswerCountsAsRunning(t *testing.T) {
	ours, delves := net.Pipe()
	defer ours.Close()
	go func() { _, _ = io.Copy(io.Discard, delves) }()
	if now, err := (&debugger{states: jsonrpc.NewClient(ours)}).state(); err != nil || !now.Running {
		t.Errorf("got %+v and %v, want a running target", now, err)
	}
}
