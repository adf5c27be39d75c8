package harness

import (
	"net"
	"os/exec"
	"testing"
)

// Need ends the test, and says how to get them, unless all the programs are on the PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%s is not on the PATH; CONTRIBUTING.md says what the tests need, and `make tools` installs most", program)
		}
	}
}

// FreePort returns a port that was free a moment ago.
func FreePort() int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
