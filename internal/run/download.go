package run

import (
	"context"
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
)

// Download fetches the release files that are not cached yet.
func (s *Session) Download(ctx context.Context) error {
	if err := s.NeedSettings(); err != nil {
		return err
	}
	for _, provider := range s.Plan.Providers {
		for _, file := range provider.Downloads {
			if err := release.ClusterAPI(s.Settings).Fetch(ctx, file, s.Log); err != nil {
				return err
			}
		}
	}
	fmt.Fprintln(s.Log, "The release's files are in the cache.")
	return nil
}
