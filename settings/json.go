package settings

import (
	"encoding/json"
	"time"
)

// fields is Settings without its methods.
type fields Settings

// encoded is the JSON form of Settings. A file takes a bare number for seconds, so the time needs its unit.
type encoded struct {
	*fields
	ApplyTimeout duration `json:"apply_timeout,omitempty"`
}

// MarshalJSON writes the settings as a settings file, which Load reads as the same. Relative paths stay as they are.
func (s Settings) MarshalJSON() ([]byte, error) {
	return json.Marshal(encoded{(*fields)(&s), duration(s.ApplyTimeout)})
}

// UnmarshalJSON reads what MarshalJSON writes. For a user's file, use Load.
func (s *Settings) UnmarshalJSON(data []byte) error {
	decoded := encoded{(*fields)(s), duration(s.ApplyTimeout)}
	err := json.Unmarshal(data, &decoded)
	s.ApplyTimeout = time.Duration(decoded.ApplyTimeout)
	return err
}

// duration is written as text, such as "5m0s". It is read from that, or from nanoseconds as a time.Duration is.
type duration time.Duration

func (d duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

func (d *duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil || text == "" {
		return json.Unmarshal(data, (*time.Duration)(d))
	}
	parsed, err := time.ParseDuration(text)
	*d = duration(parsed)
	return err
}
