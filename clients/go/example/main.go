// Runs a workflow or a skill, prints its events, asks its questions, and saves its files.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"crewline"
	pb "crewline/gen/crewline/v1"
)

func main() {
	flag.Parse()
	if flag.NArg() < 2 {
		fmt.Fprintln(os.Stderr, "usage: example WORKFLOW|AGENT/SKILL PARAMETERS.json [FOLDER [REQUEST_ID]]")
		os.Exit(2)
	}
	err := follow(context.Background(), flag.Arg(0), flag.Arg(1), flag.Arg(2), flag.Arg(3))
	var refusal *crewline.Error
	var failure *crewline.RunError
	switch {
	case err == nil:
		return
	case errors.As(err, &refusal):
		fmt.Fprintf(os.Stderr, "status %d %s: %q\n", refusal.Status, refusal.Reason, refusal.Message)
		for _, violation := range refusal.Violations {
			fmt.Fprintf(os.Stderr, "field %q: %q\n", violation.Field, violation.Description)
		}
		fmt.Fprintf(os.Stderr, "fix %q\n", refusal.SuggestedFix)
	case errors.As(err, &failure):
		cause := failure.Run.Error
		fmt.Fprintf(os.Stderr, "%s %s: %q\n", failure.Run.State, cause.GetCode(), cause.GetMessage())
		fmt.Fprintf(os.Stderr, "fix %q\n", cause.GetSuggestedFix())
	default:
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(1)
}

func follow(ctx context.Context, target, parametersFile, folder, requestID string) error {
	config := crewline.ConfigFromEnv()
	if seconds, err := strconv.Atoi(os.Getenv("PATIENCE_SECONDS")); err == nil {
		config.Patience = time.Duration(seconds) * time.Second
	}
	client, err := crewline.New(config)
	if err != nil {
		return err
	}
	defer client.Close()

	parameters, err := os.ReadFile(parametersFile)
	if err != nil {
		return err
	}
	job := &pb.Job{Target: &pb.Job_Workflow{Workflow: target}}
	if strings.Contains(target, "/") {
		job.Target = &pb.Job_Skill{Skill: target}
	}
	if job.Parameters, err = crewline.Encode(json.RawMessage(strings.TrimPrefix(string(parameters), "\ufeff"))); err != nil {
		return fmt.Errorf("%s: %w", parametersFile, err)
	}
	run, err := client.Start(ctx, job, requestID, crewline.WithView(pb.RunView_RUN_VIEW_BASIC))
	if err != nil {
		return err
	}
	fmt.Println("run", run.RunId)

	watch := &pb.WatchRunRequest{RunId: run.RunId, UntilPaused: true}
	for waiting := true; waiting; {
		interruptible, stop := signal.NotifyContext(ctx, os.Interrupt)
		err := client.Watch(interruptible, watch, func(event *pb.Event) error {
			watch.AfterSequence = event.Sequence
			_, err := fmt.Printf("event %d %s %q\n", event.Sequence, event.Type, event.Message)
			return err
		})
		stop()
		if errors.Is(err, context.Canceled) {
			if _, err := client.Cancel(ctx, run.RunId); err != nil {
				return err
			}
			continue
		} else if err != nil {
			return err
		}
		if run, err = client.Get(ctx, run.RunId, crewline.WithView(pb.RunView_RUN_VIEW_STEPS)); err != nil {
			return err
		}
		if waiting, err = ask(ctx, client, run); err != nil {
			return err
		}
	}

	var result any
	if err := crewline.Result(run, &result); err != nil {
		return err
	}
	fmt.Print("result ")
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil || folder == "" {
		return err
	}
	return client.Download(ctx, run.SnapshotId, folder)
}

// ask puts a paused run's question or an owed undo to the user, and says whether the run has more to do.
func ask(ctx context.Context, client *crewline.Client, run *pb.Run) (bool, error) {
	if len(run.OwedUndos) > 0 {
		fmt.Printf("owed %q: try the undo again? [y/n]\n", strings.Join(run.OwedUndos, ", "))
		var answer string
		if fmt.Scanln(&answer); answer != "y" {
			return false, nil
		}
		_, err := client.Undo(ctx, run.RunId)
		return true, err
	}
	for _, step := range run.Steps {
		if run.State == pb.State_STATE_PAUSED && step.Approval != "" {
			fmt.Printf("question %q [y/n/cancel]\n", step.Approval)
			var answer string
			switch fmt.Scanln(&answer); answer {
			case "y", "n":
				_, err := client.Answer(ctx, run.RunId, step, answer == "y", "")
				return true, err
			case "cancel":
				_, err := client.Cancel(ctx, run.RunId)
				return true, err
			}
			break
		}
	}
	return run.State == pb.State_STATE_RUNNING || run.State == pb.State_STATE_PENDING, nil
}
