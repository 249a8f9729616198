package crewline

import (
	"crypto/rand"
	"encoding/hex"

	pb "crewline/gen/crewline/v1"
)

// Option changes one call that returns a run.
type Option func(*settings)

// WithRequestID names a command. With the same id it is applied once. By default it gets a random one.
func WithRequestID(id string) Option { return func(s *settings) { s.requestID = id } }

// WithView says how much of the run is returned. By default that is all of it.
func WithView(view pb.RunView) Option { return func(s *settings) { s.view = view } }

type settings struct {
	requestID string
	view      pb.RunView
}

func settingsOf(options []Option) (settings, error) {
	var chosen settings
	for _, apply := range options {
		apply(&chosen)
	}
	if chosen.requestID != "" {
		return chosen, nil
	}
	random := make([]byte, 16)
	_, err := rand.Read(random)
	chosen.requestID = hex.EncodeToString(random)
	return chosen, err
}
