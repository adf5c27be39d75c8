//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// pokeSource makes the tiny controller pass a line once each time that a file appears.
const pokeSource = `package main

import (
	"os"
	"time"
)

func init() {
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			if os.Remove(%q) == nil {
				heard := word
				println("poked", heard)
				if heard == "panicky" {
					panic("poked too hard")
				}
			}
		}
	}()
}
`

// debugged is a tiny provider that runs under Delve.
type debugged struct {
	*harness.Project
	run  *harness.Background
	port int
}

func (d debugged) poke() { d.Write("poke", "") }

// save builds a controller that says another word, and waits until that is ready.
func (d debugged) save(word string) {
	d.T.Helper()
	from := len(d.run.String())
	d.run.Expect("other-a is ready", func() {
		d.Write("other-a/main.go", strings.Replace(tinyMain, "first", word, 1))
		d.Run("tilt-prepare", "build", "other-a")
	})
	fixture.Contains(d.T, d.run.String()[from:], "tiny says "+word)
}

func TestADebuggerStaysAttachedOverSaves(t *testing.T) {
	harness.Need(t, "dlv")
	port := harness.FreePort()
	settings := fmt.Sprintf("%srun: host\ndebug: {other-a: {port: %d}}", harness.AllowLoopback, port)
	p := harness.New(t, tiny("other-a"), fixture.Settings(settings, "other-a"))
	file := p.Path("other-a/poke.go")
	p.StartCluster()
	start := func(t *testing.T) debugged {
		p := p.For(t)
		p.Write("other-a/poke.go", fmt.Sprintf(pokeSource, p.Path("poke")))
		p.Write("other-a/main.go", tinyMain)
		p.Run("tilt-prepare", "build", "other-a")
		d := debugged{p, p.Start("tilt-prepare", "run", "other-a"), port}
		d.run.Await("other-a is ready")
		return d
	}
	t.Run("JSON-RPC", func(t *testing.T) { testRPCClient(start(t), file) })
	t.Run("DAP", func(t *testing.T) { testEditor(start(t), file) })
	t.Run("dlv connect", func(t *testing.T) { testTerminal(start(t), file) })
	t.Run("a client vanishes", func(t *testing.T) { testVanishing(start(t), file) })
	t.Run("an editor disconnects", func(t *testing.T) { testDisconnecting(start(t), file) })
	t.Run("an editor restarts", func(t *testing.T) { testRestarting(start(t), file) })
	t.Run("a panic after the client has left", func(t *testing.T) { testLonelyPanic(start(t), file) })
	t.Run("an editor's line has no code", func(t *testing.T) { testEditorsIdleLine(start(t), file) })
	t.Run("another user", func(t *testing.T) {
		d := start(t)
		const ask = `exec 3<>/dev/tcp/127.0.0.1/$0 && echo '{"method": "RPCServer.State", "params": [{"NonBlocking": true}], "id": 1}' >&3 &&
			head -n 1 <&3`
		fixture.Contains(t, d.Run("bash", "-c", ask, fmt.Sprint(port)), `"Running"`)
		asNobody := harness.AsRoot("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "bash", "-c", ask, fmt.Sprint(port))
		output, _ := d.Try(asNobody...)
		fixture.Lacks(t, output, `"Running"`)
		d.run.Await("Refused a debugger of another user")
	})
}

func testRPCClient(d debugged, file string) {
	t := d.T
	debugger := harness.BreakAt(t, d.port, file, "println", d.poke)
	debugger.Continue()
	d.save("running")
	d.poke()
	debugger.AwaitBreakpoint()
	fixture.Equal(t, debugger.Read("heard"), "running")

	t.Log("A client that was paused gets the stop when it continues")
	d.save("paused")
	d.poke()
	fixture.Eventually(t, "it is poked", func() bool { _, err := os.Stat(d.Path("poke")); return err != nil })
	debugger.Continue()
	debugger.AwaitBreakpoint()
	fixture.Equal(t, debugger.Read("heard"), "paused")

	t.Log("A breakpoint on a line that has gone is named, and the controller runs")
	debugger.Continue()
	d.Write("other-a/poke.go", "package main\n")
	d.save("shorter")
	fixture.Contains(t, d.run.String(), "The breakpoint at "+file)
}

func testEditor(d debugged, file string) {
	t := d.T
	editor := harness.AttachEditor(t, d.port, file, "println")
	d.save("running")
	d.poke()
	editor.Await("stopped")
	fixture.Equal(t, editor.Read("heard"), `"running"`)

	t.Log("After a save at the breakpoint that moves it, the editor shows the controller running")
	d.Replace("other-a/poke.go", "func init", strings.Repeat("// A comment.\n", 20)+"func init")
	editor.SetBreakpoint(file, "println")
	d.save("moved")
	editor.Await("continued")
	d.poke()
	editor.Await("stopped")
	fixture.Equal(t, editor.Read("heard"), `"moved"`)

	t.Log("Once it has left, saves go on")
	editor.Continue()
	editor.Disconnect()
	d.save("alone")
	d.run.Expect("poked alone", d.poke)
}

func testTerminal(d debugged, file string) {
	keys, keyboard, err := os.Pipe()
	fixture.Check(d.T, err)
	defer keyboard.Close()
	cmd := d.Command("dlv", "connect", "--allow-non-terminal-interactive", fmt.Sprint("127.0.0.1:", d.port))
	cmd.Stdin, cmd.Env = keys, append(cmd.Env, "XDG_CONFIG_HOME="+d.T.TempDir())
	terminal := d.StartCommand(cmd)
	enter := func(line string) func() { return func() { _, _ = io.WriteString(keyboard, line+"\n") } }

	terminal.Expect("Breakpoint 1 set", enter(fmt.Sprintf("break %s:%d", file, harness.LineOf(d.T, file, "println"))))
	terminal.Expect("hits goroutine", func() { enter("continue")(); d.poke() })
	d.run.Expect("poked first", enter("continue"))
	d.save("running")
	terminal.Expect("hits goroutine", d.poke)
	terminal.Expect(`"running"`, enter("print heard"))

	d.save("paused")
	terminal.Expect("hits goroutine", func() { enter("continue")(); d.poke() })
	terminal.Expect(`"paused"`, enter("print heard"))

	d.T.Log("A breakpoint whose line has become a comment is named")
	line := harness.LineOf(d.T, file, "println")
	d.Replace("other-a/poke.go", "println", "// A comment.\nprintln")
	d.save("commented")
	fixture.Contains(d.T, d.run.String(), fmt.Sprintf("The breakpoint at %s:%d", file, line))

	d.T.Log("The command to rebuild restarts the controller")
	terminal.Expect("Goroutine", enter("goroutines"))
	d.run.Expect("tiny says commented", func() { enter("rebuild")(); enter("continue")() })
}

func testVanishing(d debugged, file string) {
	debugger := harness.BreakAt(d.T, d.port, file, "println", d.poke)
	d.run.Expect("poked first", debugger.Leave)
	d.run.Expect("poked first", d.poke)

	d.T.Log("It may also vanish while the controller runs")
	debugger = harness.BreakAt(d.T, d.port, file, "println", d.poke)
	d.run.Expect("poked first", debugger.Continue)
	d.run.Expect("The debugger has left", debugger.Leave)
	d.run.Expect("poked first", d.poke)
}

func testDisconnecting(d debugged, file string) {
	editor := harness.AttachEditor(d.T, d.port, file, "println")
	d.poke()
	editor.Await("stopped")
	d.run.Expect("poked first", editor.Disconnect)
	d.run.Expect("poked first", d.poke)
}

func testRestarting(d debugged, file string) {
	editor := harness.AttachEditor(d.T, d.port, file, "println")
	for _, from := range []string{"while it runs", "at a breakpoint"} {
		d.T.Log(from)
		d.run.Expect("tiny says first", editor.Restart)
		editor.Await("continued")
		d.poke()
		editor.Await("stopped")
		fixture.Equal(d.T, editor.Read("heard"), `"first"`)
	}
}

func testLonelyPanic(d debugged, file string) {
	d.save("panicky")
	harness.AttachEditor(d.T, d.port, file, "main").Disconnect()
	d.poke()
	d.run.Await("exit status 2")
	fixture.Contains(d.T, d.run.String(), "panic: poked too hard")
}

func testEditorsIdleLine(d debugged, file string) {
	editor := harness.AttachEditor(d.T, d.port, file, "println")
	editor.SetBreakpoint(file, "import")
	d.save("moved")
	fixture.Contains(d.T, d.run.String(), fmt.Sprintf("The breakpoint at %s:%d", file, harness.LineOf(d.T, file, "import")))
}
