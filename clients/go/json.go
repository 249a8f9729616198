package crewline

import (
	"encoding/json"
	"strings"

	pb "crewline/gen/crewline/v1"
)

// Encode makes a job's parameters or context from anything that json.Marshal takes.
func Encode(value any) (*pb.Json, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return &pb.Json{Form: &pb.Json_Json{Json: string(text)}}, nil
}

// Decode reads a result or an event's data. A number that goes into an `any` is a json.Number, with every digit.
func Decode(value *pb.Json, target any) error {
	if value.GetJson() == "" {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(value.GetJson()))
	decoder.UseNumber()
	return decoder.Decode(target)
}
