package crewline

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	pb "crewline/gen/crewline/v1"
)

const retryPause = 200 * time.Millisecond

// Client is safe for concurrent use. Its methods return an *Error, or the context's error once that is done.
type Client struct {
	// Conn carries the token, so the generated stubs can make any other call on it.
	Conn *grpc.ClientConn

	runs              pb.OrchestratorServiceClient
	patience, timeout time.Duration
}

// New checks the configuration. The first call connects.
func New(config Config) (*Client, error) {
	conn, err := dial(config)
	if err != nil {
		return nil, err
	}
	if config.Patience == 0 {
		config.Patience = 20 * time.Second
	}
	if config.Timeout == 0 {
		config.Timeout = 300 * time.Second
	}
	return &Client{conn, pb.NewOrchestratorServiceClient(conn), config.Patience, config.Timeout}, nil
}

// Close ends the connection. Runs go on.
func (c *Client) Close() error { return c.Conn.Close() }

// Start starts a run. The same requestID and job give the same run again; an empty requestID gets a random one.
func (c *Client) Start(ctx context.Context, job *pb.Job, requestID string) (*pb.Run, error) {
	if requestID == "" {
		random := make([]byte, 16)
		if _, err := rand.Read(random); err != nil {
			return nil, err
		}
		requestID = hex.EncodeToString(random)
	}
	return c.call(ctx, func(ctx context.Context) (runReply, error) {
		return c.runs.StartRun(ctx, &pb.StartRunRequest{Job: job, RequestId: requestID})
	})
}

// Get returns a run with its steps.
func (c *Client) Get(ctx context.Context, runID string) (*pb.Run, error) {
	return c.call(ctx, func(ctx context.Context) (runReply, error) {
		return c.runs.GetRun(ctx, &pb.GetRunRequest{RunId: runID})
	})
}

// Watch passes each event to handle, once and in order, across restarts. It returns nil only when the run has ended
// or, with UntilPaused, is paused. An error from handle ends it, and is returned as it is.
func (c *Client) Watch(ctx context.Context, from *pb.WatchRunRequest, handle func(*pb.Event) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	after := from.AfterSequence
	var handleErr error
	err := c.persist(ctx, func(answered func()) error {
		// A quiet stream shows no sign of having connected, so a small call goes first.
		probe, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		if _, err := c.runs.ListRuns(probe, &pb.ListRunsRequest{PageSize: 1}); err != nil {
			return err
		}
		defer func(opened time.Time) {
			if time.Since(opened) > time.Second {
				answered()
			}
		}(time.Now())
		stream, err := c.runs.WatchRun(ctx, &pb.WatchRunRequest{
			RunId: from.RunId, AfterSequence: after, Types: from.Types, UntilPaused: from.UntilPaused,
		})
		if err != nil {
			return err
		}
		for handleErr == nil {
			reply, err := stream.Recv()
			if err == io.EOF {
				break
			} else if err != nil {
				return err
			}
			answered()
			after = reply.Event.GetSequence()
			handleErr = handle(reply.Event)
		}
		return nil
	})
	if handleErr != nil {
		return handleErr
	}
	return err
}

// Answer approves or rejects the question in step.Approval. It is refused if the step has gone on to another.
func (c *Client) Answer(ctx context.Context, runID string, step *pb.Step, approved bool, comment string) (*pb.Run, error) {
	if step.GetApproval() == "" {
		return nil, errors.New("the step asks nothing; pass one whose Approval is set")
	}
	return c.change(ctx, func(ctx context.Context) (runReply, error) {
		return c.runs.ResolveApproval(ctx, &pb.ResolveApprovalRequest{
			RunId: runID, StepId: step.Id, Question: step.Approval, Approved: &approved, Comment: comment,
		})
	})
}

// Cancel stops a run, which may still be undoing its steps when this returns.
func (c *Client) Cancel(ctx context.Context, runID string) (*pb.Run, error) {
	return c.change(ctx, func(ctx context.Context) (runReply, error) {
		return c.runs.CancelRun(ctx, &pb.CancelRunRequest{RunId: runID})
	})
}

type runReply interface{ GetRun() *pb.Run }

func (c *Client) call(ctx context.Context, send func(context.Context) (runReply, error)) (*pb.Run, error) {
	var run *pb.Run
	err := c.persist(ctx, func(func()) error {
		ctx, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		reply, err := send(ctx)
		run = reply.GetRun()
		return err
	})
	return run, err
}

// change makes a call that cannot apply twice. A refusal of its repeat may mean that the first one applied.
func (c *Client) change(ctx context.Context, send func(context.Context) (runReply, error)) (*pb.Run, error) {
	sent := 0
	run, err := c.call(ctx, func(ctx context.Context) (runReply, error) {
		sent++
		return send(ctx)
	})
	if sent > 1 && hasStatus(err, codes.FailedPrecondition) {
		return nil, &Error{
			Status:       codes.Unavailable,
			Reason:       "REPLY_LOST",
			Message:      "the call got no answer, and its repeat was refused: " + err.(*Error).Message,
			SuggestedFix: "The call may have applied. Look at the run before you repeat it.",
		}
	}
	return run, err
}

// persist repeats work while the orchestrator is away. Patience starts afresh when work calls answered.
func (c *Client) persist(ctx context.Context, work func(answered func()) error) error {
	var awaySince time.Time
	for {
		err := translate(work(func() { awaySince = time.Time{} }))
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if awaySince.IsZero() {
			awaySince = time.Now()
		}
		if !hasStatus(err, codes.Unavailable) || time.Since(awaySince) >= c.patience {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPause):
		}
	}
}
