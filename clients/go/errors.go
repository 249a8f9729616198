package crewline

import (
	"fmt"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "crewline/gen/crewline/v1"
)

// Error is a call that was refused or got no answer. Find it with errors.As.
type Error struct {
	Status       codes.Code
	Reason       string // a stable code, such as PARAMETER_INVALID; empty if the status is gRPC's own
	Message      string
	Violations   []*errdetails.BadRequest_FieldViolation
	SuggestedFix string
}

func (e *Error) Error() string { return fmt.Sprintf("%s %s: %s", e.Status, e.Reason, e.Message) }

// RunError is a run that has not completed. Run.Error has the code, details and suggested fix.
type RunError struct{ Run *pb.Run }

func (e *RunError) Error() string {
	failure := e.Run.GetError()
	return fmt.Sprintf("%s %s: %s", e.Run.State, failure.GetCode(), failure.GetMessage())
}

// Result decodes a completed run's result into target, or returns a *RunError.
func Result(run *pb.Run, target any) error {
	if run.State != pb.State_STATE_COMPLETED {
		return &RunError{run}
	}
	return Decode(run.Result, target)
}

// translate turns a gRPC status into an *Error, and leaves any other error as it is.
func translate(err error) error {
	answer, isStatus := status.FromError(err)
	if err == nil || !isStatus {
		return err
	}
	refusal := &Error{Status: answer.Code(), Message: answer.Message()}
	for _, detail := range answer.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			refusal.Reason, refusal.SuggestedFix = detail.Reason, detail.Metadata["suggested_fix"]
		case *errdetails.BadRequest:
			refusal.Violations = detail.FieldViolations
		}
	}
	// gRPC words a link that breaks in mid-call in several ways.
	broken := refusal.Status == codes.Canceled || refusal.Status == codes.Internal || refusal.Status == codes.Unknown
	if broken && refusal.Reason == "" {
		refusal.Status = codes.Unavailable
	}
	return refusal
}

func hasStatus(err error, code codes.Code) bool {
	refusal, ok := err.(*Error)
	return ok && refusal.Status == code
}
