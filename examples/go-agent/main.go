// The ledger agent adds up a file of charges, and has another agent split the balance into instalments.
package main

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"log"
	"math/big"
	"net"
	"os"
	"strconv"
	"strings"

	pb "crewline/gen/crewline/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const schema = `{"type": "object", "required": ["file", "terms"], "additionalProperties": false,
	"properties": {"file": {"type": "string", "minLength": 1}, "terms": {"type": "object"}}}`

type ledger struct {
	pb.UnimplementedAgentServiceServer
	token string
}

func (l ledger) Describe(ctx context.Context, _ *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	if err := l.authenticate(ctx); err != nil {
		return nil, err
	}
	skill := &pb.Skill{Name: "settle", Description: "Add up a file of cents, one sum a line.", InputSchema: text(schema)}
	return &pb.DescribeResponse{Name: "ledger", Description: "Keeps accounts.", Skills: []*pb.Skill{skill}}, nil
}

func (l ledger) Execute(stream pb.AgentService_ExecuteServer) error {
	if err := l.authenticate(stream.Context()); err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil || first.GetRequest() == nil {
		return status.Error(codes.InvalidArgument, "the first message must hold a request")
	}
	headers, _ := metadata.FromIncomingContext(stream.Context())
	log.Printf("%s started, traceparent %s", first.Task, headers.Get("traceparent"))
	answer, err := settle(stream, first.GetRequest())
	if err != nil {
		log.Printf("%s stopped: %v", first.Task, err)
		return err
	}
	return stream.Send(&pb.AgentMessage{Context: &pb.MessageContext{RequestId: first.MessageId}, Payload: answer.Payload})
}

// settle returns a response or a typed error. A Go error means that the stream has ended: a cancel or a deadline.
func settle(stream pb.AgentService_ExecuteServer, request *pb.SkillRequest) (*pb.AgentMessage, error) {
	if request.SkillName != "settle" {
		return failure("SKILL_NOT_FOUND", "ledger has no skill %q", request.SkillName), nil
	}
	var params struct {
		File  string
		Terms map[string]json.RawMessage // Decoding into `any` would round integers above 2^53.
	}
	if json.Unmarshal([]byte(request.Parameters.GetJson()), &params) != nil || params.File == "" || params.Terms == nil {
		return failure("PARAMETER_INVALID", "settle takes a file and terms"), nil
	}

	read := &pb.AgentMessage_ReadFiles{ReadFiles: &pb.ReadFiles{Paths: []string{params.File}}}
	if err := stream.Send(&pb.AgentMessage{MessageId: "read", Payload: read}); err != nil {
		return nil, err
	}
	var content strings.Builder
	for more := true; more; {
		message, err := stream.Recv()
		if err != nil || message.GetError() != nil {
			return message, err
		}
		if message.GetFile().GetDeleted() || message.GetFile().GetLinkTarget() != "" {
			return failure("FILE_NOT_FOUND", "the run has no regular file %q", params.File), nil
		}
		content.Write(message.GetFile().GetData())
		more = message.GetAcknowledgement() == nil
	}

	balance := new(big.Int)
	for i, line := range strings.Split(content.String(), "\n") {
		if line = strings.Trim(line, "\ufeff \t\r"); line == "" {
			continue
		}
		cents, err := strconv.ParseInt(line, 10, 64)
		if err != nil {
			return failure("BAD_CHARGE", "%s:%d is not a 64-bit whole number of cents", params.File, i+1), nil
		}
		balance.Add(balance, big.NewInt(cents))
	}

	parameters, _ := json.Marshal(map[string]any{"balance": balance, "terms": params.Terms})
	call := &pb.AgentMessage_Call{Call: &pb.SkillCall{Skill: "instalments/plan", Parameters: text(string(parameters))}}
	if err := stream.Send(&pb.AgentMessage{MessageId: "plan", Payload: call}); err != nil {
		return nil, err
	}
	return stream.Recv() // The call's response or error is this skill's too.
}

func (l ledger) authenticate(ctx context.Context) error {
	headers, _ := metadata.FromIncomingContext(ctx)
	given := strings.Join(headers.Get("authorization"), ",")
	if subtle.ConstantTimeCompare([]byte(given), []byte("Bearer "+l.token)) != 1 {
		return status.Error(codes.Unauthenticated, "the token is missing or wrong")
	}
	return nil
}

func text(value string) *pb.Json {
	return &pb.Json{Form: &pb.Json_Json{Json: value}}
}

func failure(code, format string, values ...any) *pb.AgentMessage {
	fault := &pb.SkillError{Code: code, Message: fmt.Sprintf(format, values...)}
	return &pb.AgentMessage{Payload: &pb.AgentMessage_Error{Error: fault}}
}

func main() {
	token, address := os.Getenv("CREWLINE_AGENT_TOKEN"), os.Getenv("CREWLINE_AGENT_ADDRESS")
	if len(os.Args) == 2 {
		address = "127.0.0.1:" + os.Args[1]
	}
	if token == "" || address == "" {
		log.Fatal("usage: CREWLINE_AGENT_TOKEN=$(crewline token --agent ledger) ledger PORT")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(96 << 20)) // The default, 4 MiB, is less than Crewline may send.
	pb.RegisterAgentServiceServer(server, ledger{token: token})
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	log.Printf("listening on %s", listener.Addr())
	log.Fatal(server.Serve(listener))
}
