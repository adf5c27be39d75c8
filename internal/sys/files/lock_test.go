package files

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestAWaitForALockNamesItsHolder(t *testing.T) {
	path, holder := t.TempDir()+"/lock", fmt.Sprintf("a build (process %d)", os.Getpid())
	unlock, err := Lock(t.Context(), path, "a build")
	fixture.Check(t, err)
	defer unlock()

	reader, log := io.Pipe()
	ctx, cancel := context.WithCancel(WithWaitLog(t.Context(), log))
	said := make(chan string, 1)
	go func() {
		defer cancel()
		line, _ := bufio.NewReader(reader).ReadString('\n')
		said <- line
	}()
	_, err = Lock(ctx, path, "a build")
	fixture.Fails(t, err, holder)
	fixture.Contains(t, <-said, "Waiting for "+holder)
}
