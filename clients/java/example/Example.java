import bisector.v1.*;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.stub.MetadataUtils;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.TimeUnit;

/** The whole loop: create a project, add texts, label what Bisector suggests, and predict. */
public final class Example {
  /** Stands in for a person. */
  static String ask(String text) {
    return text.contains("great") ? "good" : "bad";
  }

  public static void main(String[] arguments) {
    String server = System.getenv().getOrDefault("BISECTOR_SERVER", "127.0.0.1:50051");
    ManagedChannel channel = ManagedChannelBuilder.forTarget(server).usePlaintext().build();
    Metadata headers = new Metadata();
    String token = System.getenv("BISECTOR_TOKEN");
    if (token != null) {
      headers.put(Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER), "Bearer " + token);
    }
    var client = ActiveLearningGrpc.newBlockingStub(channel)
        .withInterceptors(MetadataUtils.newAttachHeadersInterceptor(headers))
        .withDeadlineAfter(1, TimeUnit.MINUTES);

    String project = "example-" + UUID.randomUUID();
    client.createProject(CreateProjectRequest.newBuilder().setProject(project).build());
    var items = AddItemsRequest.newBuilder().setProject(project);
    for (String text : List.of("great film", "great cast", "a great story", "dull film", "dull cast", "a dull story")) {
      items.addIds("review-" + items.getIdsCount()).getInputsBuilder().addTexts(text);
    }
    client.addItems(items.build());

    for (int round = 0; round < 4; round++) {
      var reply = client.suggestQuery(SuggestQueryRequest.newBuilder().setProject(project).build());
      // With a request id, sending this again after an error can't apply it twice.
      var request = SubmitLabelRequest.newBuilder().setProject(project).setRequestId(UUID.randomUUID().toString());
      for (int row = 0; row < reply.getSuggestionsCount(); row++) {
        request.addLabelsBuilder()
            .setItemId(reply.getSuggestions(row).getItemId())
            .addClasses(ask(reply.getInputs().getTexts(row)));
      }
      client.submitLabel(request.build());
    }

    var unseen = Inputs.newBuilder().addTexts("great music").addTexts("dull music");
    var prediction = client.predict(PredictRequest.newBuilder().setProject(project).setInputs(unseen).build());
    for (int row = 0; row < unseen.getTextsCount(); row++) {
      System.out.println(unseen.getTexts(row) + ": " + prediction.getLabels(row));
    }
    client.deleteProject(DeleteProjectRequest.newBuilder().setProject(project).build());
    channel.shutdownNow();
  }
}
