// Runs a workflow or a skill, prints its events, asks its questions, and saves its files.
// It also sends a signal, and lists the runs that have a label.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"crewline"
	pb "crewline/gen/crewline/v1"
)

const usage = `usage: example WORKFLOW|AGENT/SKILL PARAMETERS.json [FOLDER [REQUEST_ID [KEY=VALUE]]]
       example --signal RUN|KEY=VALUE NAME JSON
       example --list KEY=VALUE`

var keyboard = bufio.NewScanner(os.Stdin)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	args := make([]string, 5)
	copy(args, os.Args[1:])
	err := execute(context.Background(), args)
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

func execute(ctx context.Context, args []string) error {
	config := crewline.ConfigFromEnv()
	if seconds, err := strconv.Atoi(os.Getenv("PATIENCE_SECONDS")); err == nil {
		config.Patience = time.Duration(seconds) * time.Second
	}
	client, err := crewline.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	switch args[0] {
	case "--signal":
		return send(ctx, client, args[1], args[2], args[3])
	case "--list":
		return client.List(ctx, &pb.ListRunsRequest{Labels: label(args[1])}, func(run *pb.Run) error {
			_, err := fmt.Println("run", run.RunId, run.State)
			return err
		})
	}
	return follow(ctx, client, args[0], args[1], args[2], args[3], label(args[4]))
}

// label reads KEY=VALUE. Other text gives nil.
func label(text string) map[string]string {
	if key, value, found := strings.Cut(text, "="); found {
		return map[string]string{key: value}
	}
	return nil
}

func send(ctx context.Context, client *crewline.Client, to, name, text string) error {
	value, err := crewline.Encode(json.RawMessage(text))
	if err != nil {
		return err
	}
	var run *pb.Run
	if labels := label(to); labels != nil {
		run, err = client.SignalByLabels(ctx, labels, name, value)
	} else {
		run, err = client.Signal(ctx, to, name, value)
	}
	if err == nil {
		fmt.Println("run", run.RunId)
	}
	return err
}

func follow(
	ctx context.Context, client *crewline.Client, target, parametersFile, folder, requestID string,
	labels map[string]string,
) error {
	parameters, err := os.ReadFile(parametersFile)
	if err != nil {
		return err
	}
	job := &pb.Job{Target: &pb.Job_Workflow{Workflow: target}, Labels: labels}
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

func readLine() string {
	keyboard.Scan()
	return strings.TrimSpace(keyboard.Text())
}

// ask puts a paused run's question or an owed undo to the user, and says whether the run has more to do.
func ask(ctx context.Context, client *crewline.Client, run *pb.Run) (bool, error) {
	if len(run.OwedUndos) > 0 {
		fmt.Printf("owed %q: try the undo again? [y/n]\n", strings.Join(run.OwedUndos, ", "))
		if readLine() != "y" {
			return false, nil
		}
		_, err := client.Undo(ctx, run.RunId)
		return true, err
	}
	for _, step := range run.Steps {
		if run.State == pb.State_STATE_PAUSED && step.GetWait().GetKind() == "answer" {
			fmt.Printf("question %q [JSON]\n", step.Wait.Message)
			answer := readLine()
			if answer == "" {
				break
			}
			_, err := client.AnswerQuestion(ctx, run.RunId, step, &pb.Json{Form: &pb.Json_Json{Json: answer}})
			return true, err
		}
		if run.State == pb.State_STATE_PAUSED && step.Approval != "" {
			fmt.Printf("question %q [y/n/cancel]\n", step.Approval)
			switch answer := readLine(); answer {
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
