package loop

import (
	"os"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// rememberedSecrets is enough for the Secrets of some hundred Clusters of an earlier start, which old logs may show.
const rememberedSecrets = 50000

// ClusterSecrets returns the file in which the watcher publishes the fingerprints of the cluster's Secrets. It lasts as
// long as the controllers' logs do.
func (l Loop) ClusterSecrets() redact.SharedFile {
	return redact.SharedFile{Path: l.path("secrets.json"), Lock: l.path("secrets.lock"), Remembered: rememberedSecrets}
}

// DenialsFile returns the file in which the watcher keeps the denied requests, since the audit log turns over.
func (l Loop) DenialsFile() string { return l.current("denials.json") }

// LoggedProviders returns the providers whose controllers have a log here.
func (l Loop) LoggedProviders() (names []string) {
	entries, _ := os.ReadDir(l.path("logs")) // The folder comes with the first log.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
