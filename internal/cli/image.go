package cli

import (
	"context"
	"os"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/session"
)

func (a *app) imageCommand() *cobra.Command {
	var ref, nameFile string
	const short = "Build a provider's image with podman or docker, and push or load it"
	cmd := a.providerCommand("image", short, func(s *session.Session, ctx context.Context, name string) error {
		if nameFile != "" {
			return s.EnsureImage(ctx, name, os.Getenv("EXPECTED_REGISTRY"), nameFile)
		}
		if ref == "" {
			return session.UsageError{Err: errors.New("--ref is missing")}
		}
		return s.BuildImage(ctx, name, ref)
	})
	cmd.Example += " --ref localhost:5000/ipam-example:dev"
	cmd.Flags().StringVar(&ref, "ref", os.Getenv("EXPECTED_REF"), "the image's name and tag (default: $EXPECTED_REF)")
	cmd.Flags().StringVar(&nameFile, "name-file", "", "name the image by its content, and write that name into this file")
	_ = cmd.Flags().MarkHidden("name-file") // The flag exists.
	return cmd
}
