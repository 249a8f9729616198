package crewline

//go:generate buf generate
