package crewline

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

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
func (c *Client) Start(ctx context.Context, job *pb.Job, requestID string, options ...Option) (*pb.Run, error) {
	options = append([]Option{WithRequestID(requestID)}, options...)
	return c.call(ctx, options, func(ctx context.Context, with settings) (runReply, error) {
		return c.runs.StartRun(ctx, &pb.StartRunRequest{Job: job, RequestId: with.requestID, View: with.view})
	})
}

// Get returns a run with its steps.
func (c *Client) Get(ctx context.Context, runID string, options ...Option) (*pb.Run, error) {
	return c.call(ctx, options, func(ctx context.Context, with settings) (runReply, error) {
		return c.runs.GetRun(ctx, &pb.GetRunRequest{RunId: runID, View: with.view})
	})
}

// List passes each run that fits the filter to handle, newest first and without its steps. An error from handle ends
// it, and is returned as it is.
func (c *Client) List(ctx context.Context, filter *pb.ListRunsRequest, handle func(*pb.Run) error) error {
	request := &pb.ListRunsRequest{}
	proto.Merge(request, filter)
	for {
		var page *pb.ListRunsResponse
		err := c.unary(ctx, func(ctx context.Context) (err error) {
			page, err = c.runs.ListRuns(ctx, request)
			return err
		})
		if err != nil {
			return err
		}
		for _, run := range page.Runs {
			if err := handle(run); err != nil {
				return err
			}
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return nil
		}
	}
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

// Answer approves or rejects the question in step.Approval. It is refused if the step has since asked again.
func (c *Client) Answer(
	ctx context.Context, runID string, step *pb.Step, approved bool, comment string, options ...Option,
) (*pb.Run, error) {
	if step.GetApproval() == "" {
		return nil, errors.New("the step asks nothing; pass one whose Approval is set")
	}
	return c.call(ctx, options, func(ctx context.Context, with settings) (runReply, error) {
		return c.runs.ResolveApproval(ctx, &pb.ResolveApprovalRequest{
			RunId: runID, StepId: step.Id, Question: step.Approval, ApprovalId: step.GetWait().GetId(),
			Approved: &approved, Comment: comment, RequestId: with.requestID, View: with.view,
		})
	})
}

// AnswerQuestion gives a value to a step whose Wait is of the kind "answer". It is refused if the step has since
// asked again.
func (c *Client) AnswerQuestion(
	ctx context.Context, runID string, step *pb.Step, value *pb.Json, options ...Option,
) (*pb.Run, error) {
	if step.GetWait().GetKind() != "answer" {
		return nil, errors.New(`the step asks for no value; pass one whose Wait is of the kind "answer"`)
	}
	return c.call(ctx, options, func(ctx context.Context, with settings) (runReply, error) {
		return c.runs.AnswerQuestion(ctx, &pb.AnswerQuestionRequest{
			RunId: runID, StepId: step.Id, QuestionId: step.Wait.Id, Value: value,
			RequestId: with.requestID, View: with.view,
		})
	})
}

// Signal gives a run a signal, which is kept until a step waits for it. A nil value is null.
func (c *Client) Signal(ctx context.Context, runID, name string, value *pb.Json, options ...Option) (*pb.Run, error) {
	return c.signal(ctx, &pb.SignalRunRequest{RunId: runID, Name: name, Value: value}, options)
}

// SignalByLabels is Signal for the one open run that has all the labels.
func (c *Client) SignalByLabels(
	ctx context.Context, labels map[string]string, name string, value *pb.Json, options ...Option,
) (*pb.Run, error) {
	return c.signal(ctx, &pb.SignalRunRequest{Labels: labels, Name: name, Value: value}, options)
}

func (c *Client) signal(ctx context.Context, request *pb.SignalRunRequest, options []Option) (*pb.Run, error) {
	return c.call(ctx, options, func(ctx context.Context, with settings) (runReply, error) {
		request.RequestId, request.View = with.requestID, with.view
		return c.runs.SignalRun(ctx, request)
	})
}

// Cancel stops a run, which may still be undoing its steps when this returns.
func (c *Client) Cancel(ctx context.Context, runID string, options ...Option) (*pb.Run, error) {
	return c.call(ctx, options, func(ctx context.Context, with settings) (runReply, error) {
		return c.runs.CancelRun(ctx, &pb.CancelRunRequest{RunId: runID, RequestId: with.requestID, View: with.view})
	})
}

// Undo tries again the undos in a failed or cancelled run's OwedUndos. Watch the run until it has ended again.
func (c *Client) Undo(ctx context.Context, runID string, options ...Option) (*pb.Run, error) {
	return c.call(ctx, options, func(ctx context.Context, with settings) (runReply, error) {
		return c.runs.UndoRun(ctx, &pb.UndoRunRequest{RunId: runID, RequestId: with.requestID, View: with.view})
	})
}

type runReply interface{ GetRun() *pb.Run }

// call sends every repeat with the same request id, so that a command whose reply was lost is applied once.
func (c *Client) call(
	ctx context.Context, options []Option, send func(context.Context, settings) (runReply, error),
) (*pb.Run, error) {
	with, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	var run *pb.Run
	err = c.unary(ctx, func(ctx context.Context) error {
		reply, err := send(ctx, with)
		run = reply.GetRun()
		return err
	})
	return run, err
}

// unary repeats one call while the orchestrator is away, each time with a new deadline.
func (c *Client) unary(ctx context.Context, send func(context.Context) error) error {
	return c.persist(ctx, func(func()) error {
		ctx, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		return send(ctx)
	})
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
