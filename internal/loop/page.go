package loop

import (
	"net/url"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// PageFile returns the place of the page that `why --link` writes.
func (l Loop) PageFile() string { return l.path("why.html") }

// SetPageURL stores where the watcher serves that page.
func (l Loop) SetPageURL(address string) error {
	return files.WriteJSON(l.current("page.json"), address, files.Private)
}

// PageURL returns the address of the page, which is that of its file while no loop runs.
func (l Loop) PageURL() (address string) {
	if _, isRunning := l.Running(); isRunning && files.ReadJSON(l.current("page.json"), &address) {
		return address
	}
	return (&url.URL{Scheme: "file", Path: l.PageFile()}).String()
}
