// The whole loop: create a project, add texts, label what Bisector suggests, and predict.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	pb "bisector/v1"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// ask stands in for a person.
func ask(text string) string {
	if strings.Contains(text, "great") {
		return "good"
	}
	return "bad"
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	connection := must(grpc.Dial(cmp.Or(os.Getenv("BISECTOR_SERVER"), "127.0.0.1:50051"), grpc.WithInsecure()))
	defer connection.Close()
	client := pb.NewActiveLearningClient(connection)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if token := os.Getenv("BISECTOR_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}

	project := "example-" + rand.Text()
	must(client.CreateProject(ctx, &pb.CreateProjectRequest{Project: project}))
	texts := []string{"great film", "great cast", "a great story", "dull film", "dull cast", "a dull story"}
	ids := make([]string, len(texts))
	for row := range texts {
		ids[row] = fmt.Sprint("review-", row)
	}
	must(client.AddItems(ctx, &pb.AddItemsRequest{Project: project, Ids: ids, Inputs: &pb.Inputs{Texts: texts}}))

	for round := 0; round < 4; round++ {
		reply := must(client.SuggestQuery(ctx, &pb.SuggestQueryRequest{Project: project}))
		// With a request id, sending this again after an error can't apply it twice.
		request := &pb.SubmitLabelRequest{Project: project, RequestId: rand.Text()}
		for row, suggestion := range reply.Suggestions {
			label := &pb.Label{ItemId: suggestion.ItemId, Classes: []string{ask(reply.Inputs.Texts[row])}}
			request.Labels = append(request.Labels, label)
		}
		must(client.SubmitLabel(ctx, request))
	}

	unseen := &pb.Inputs{Texts: []string{"great music", "dull music"}}
	request := &pb.PredictRequest{Project: project, Source: &pb.PredictRequest_Inputs{Inputs: unseen}}
	for row, label := range must(client.Predict(ctx, request)).Labels {
		fmt.Printf("%s: %s\n", unseen.Texts[row], label)
	}
	must(client.DeleteProject(ctx, &pb.DeleteProjectRequest{Project: project}))
}
