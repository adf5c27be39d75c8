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

// duration is a time.Duration whose JSON is text, such as "5m0s".
type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}
