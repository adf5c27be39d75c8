package cli

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
)

// quietKustomize drops the deprecation notices that kustomize prints straight to standard error, which name no
// file and which most providers draw. It is here because only a program, not a library, may redirect that stream.
func quietKustomize(others io.Writer) (restore func()) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	stderr := os.Stderr
	os.Stderr = writer
	log.SetOutput(io.Discard)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lines := bufio.NewReader(reader); ; {
			line, err := lines.ReadString('\n')
			if !strings.HasPrefix(line, "# Warning:") {
				fmt.Fprint(others, line)
			}
			if err != nil {
				return
			}
		}
	}()
	return func() {
		os.Stderr = stderr
		log.SetOutput(stderr)
		_ = writer.Close()
		<-done
		_ = reader.Close()
	}
}
