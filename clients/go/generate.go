// Package crewline starts, follows and steers runs on a Crewline orchestrator.
package crewline

//go:generate buf generate
