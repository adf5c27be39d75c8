package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// Download fetches the release files and Go modules that are not cached yet.
func (s *Session) Download(ctx context.Context) error {
	if err := s.NeedSettings(); err != nil {
		return err
	}

	var failures []error
	for _, provider := range s.Plan.Providers {
		for _, file := range provider.TemplateDownloads {
			if err := release.Of(s.Settings, provider.Name).FetchIfReleased(ctx, file, s.Log); err != nil {
				fmt.Fprintf(s.Log, "Warning: %s may lack templates until the next `tilt-prepare download`: %v\n", provider.Name, err)
				break
			}
		}
		for _, file := range provider.Downloads {
			if provider.Module == nil {
				failures = append(failures, release.Of(s.Settings, provider.Name).Fetch(ctx, file, s.Log))
			} else if err := s.downloadModule(ctx, file.URL); err != nil {
				return err // The others are most likely in the same module.
			}
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}

	fmt.Fprintln(s.Log, "Nothing is left to download.")
	return nil
}

func (s *Session) downloadModule(ctx context.Context, query string) error {
	if release.ModuleDir(query) != "" {
		return nil // An earlier provider is in the same module.
	}
	fmt.Fprintf(s.Log, "Downloading the Go module %s\n", query)
	module, err := build.DownloadModule(ctx, query)
	if err != nil {
		return &finding.Finding{
			Message: fmt.Sprintf("Cluster API's Go module cannot be had: %s", redact.URLs(err.Error())),
			Cure:    "check the network and GOPROXY, or set capi_version in the settings to a version that can",
		}
	}
	return release.NoteModule(query, module.Dir)
}
