// Watch submits a plan file to RETAKE_SERVER with RETAKE_TOKEN, and prints its run's events.
package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"example.com/watch/retakev1"
)

const patience = time.Minute

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, explain(err))
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) != 2 {
		return errors.New("usage: watch PLAN")
	}
	plan, err := os.ReadFile(os.Args[1])
	if err != nil {
		return err
	}
	connection, err := dial(os.Getenv("RETAKE_SERVER"))
	if err != nil {
		return err
	}
	defer connection.Close()
	client := retakev1.NewRunServiceClient(connection)
	ctx := metadata.AppendToOutgoingContext(context.Background(),
		"authorization", "Bearer "+os.Getenv("RETAKE_TOKEN"))

	id, err := submit(ctx, client, string(plan))
	if err != nil {
		return err
	}
	return watch(ctx, client, id)
}

func dial(server string) (*grpc.ClientConn, error) {
	switch scheme, address, _ := strings.Cut(server, "://"); scheme {
	case "https":
		return grpc.Dial(address, grpc.WithTransportCredentials(credentials.NewTLS(nil)))
	case "http":
		return grpc.Dial(address, grpc.WithInsecure())
	}
	return nil, errors.New("set RETAKE_SERVER to https://HOST:PORT or http://HOST:PORT")
}

// Every attempt has the same request id, so that they start one run between them.
func submit(ctx context.Context, client retakev1.RunServiceClient, plan string) (string, error) {
	id := make([]byte, 16)
	if _, err := rand.Read(id); err != nil {
		return "", err
	}
	request := &retakev1.SubmitRunRequest{
		Source:    &retakev1.SubmitRunRequest_PlanText{PlanText: plan},
		RequestId: hex.EncodeToString(id),
	}
	for start := time.Now(); ; {
		reply, err := client.SubmitRun(ctx, request)
		if !again(err, start) {
			return reply.GetRun().GetId(), err
		}
	}
}

// After a break, it goes on from the last version that it saw.
func watch(ctx context.Context, client retakev1.RunServiceClient, id string) error {
	request := &retakev1.WatchRunRequest{RunId: id}
	var state retakev1.RunState
	for lastConnected := time.Now(); ; {
		stream, err := client.WatchRun(ctx, request)
		for connected := false; err == nil; {
			var reply *retakev1.WatchRunResponse
			if reply, err = stream.Recv(); err == nil {
				connected, state = true, reply.Run.State
			}
			if connected {
				lastConnected = time.Now()
			}
			for _, event := range reply.GetEvents() {
				request.AfterVersion = event.Version
				fmt.Println(event.Version, event.TaskPath, kind(event))
			}
		}
		if err == io.EOF {
			fmt.Println(id, state)
			return nil
		}
		if !again(err, lastConnected) {
			return err
		}
	}
}

// Says whether to try again, and pauses if so.
func again(err error, since time.Time) bool {
	code := status.Code(err)
	if code != codes.Unavailable && code != codes.Aborted || time.Since(since) > patience {
		return false
	}
	time.Sleep(500 * time.Millisecond)
	return true
}

func kind(event *retakev1.Event) string {
	message := event.ProtoReflect()
	if field := message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")); field != nil {
		return string(field.Name())
	}
	return "unknown"
}

func explain(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if bad, ok := detail.(*errdetails.BadRequest); ok && len(bad.FieldViolations) > 0 {
			violation := bad.FieldViolations[0]
			return fmt.Sprintf("bad field %s: %s", violation.Field, violation.Description)
		}
	}
	return err.Error()
}
