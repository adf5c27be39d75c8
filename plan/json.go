package plan

import (
	"encoding/json"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

// fields is Plan without its methods.
type fields Plan

// encoded is the JSON form of a Plan, which holds the findings as text.
type encoded struct {
	*fields
	Warnings []string `json:"warnings,omitempty"`
}

// MarshalJSON writes the plan as plan.json holds it.
func (p Plan) MarshalJSON() ([]byte, error) {
	return json.Marshal(encoded{(*fields)(&p), finding.Texts(p.Findings)})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *Plan) UnmarshalJSON(data []byte) error {
	decoded := encoded{fields: (*fields)(p)}
	err := json.Unmarshal(data, &decoded)
	for _, text := range decoded.Warnings {
		p.Findings = append(p.Findings, &finding.Finding{Message: text})
	}
	return err
}
