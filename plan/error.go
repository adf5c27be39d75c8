package plan

import "errors"

// ProviderError says that a provider, or an addon, could not be prepared.
type ProviderError struct {
	Name string
	// Err is the cause. It holds a *finding.Finding where the mistake is known.
	Err error
}

func (e *ProviderError) Error() string { return e.Name + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *ProviderError) Unwrap() error { return e.Err }

// Failures returns an error for each provider and addon that could not be prepared.
func (p *Plan) Failures() []*ProviderError {
	var failures []*ProviderError
	for _, manifests := range p.AllManifests() {
		if manifests.Cause != nil {
			failures = append(failures, &ProviderError{manifests.Name, manifests.Cause})
		} else if manifests.Error != "" {
			failures = append(failures, &ProviderError{manifests.Name, errors.New(manifests.Error)})
		}
	}
	return failures
}

// Err returns the failures as one error, or nil if there are none.
func (p *Plan) Err() error {
	var all []error
	for _, failure := range p.Failures() {
		all = append(all, failure)
	}
	return errors.Join(all...)
}
