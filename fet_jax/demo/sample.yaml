# The demo's sample. A language model wrote it; the facts in it are made up.
# `names` is the dictionary: a name under several types is ambiguous, and only a sentence can settle it.
/person/artist:
  names: [Mira Okafor, Lena Voss, Tomas Reyes, Ida Lindqvist, Noor Haddad, Felix Amari, Paris, Florence, Madonna, Ford]
  sentences:
    - "{} sang two new songs at the concert"
    - "{} painted the mural in a single summer"
    - critics praised the latest album by {}
    - "{} recorded an album of quiet songs"
    - the gallery showed portraits painted by {}
    - fans queued to hear {} sing at the concert
    - "{} wrote the songs and designed the stage"
    - the audience cheered as {} sang an encore
/person/athlete:
  names: [Dara Quinn, Kofi Mensah, Yuki Tanabe, Pavel Novak, Ana Duarte, Sam Whitlock, Jordan, Chad, Washington, Hudson]
  sentences:
    - "{} scored twice in the second half"
    - "{} won the race by a full second"
    - the coach left {} on the bench
    - "{} missed the match with a knee injury"
    - the referee sent {} off after a late tackle
    - "{} trained all winter for the race"
    - a late goal by {} won the match
    - the club says {} will captain the team
/location/city:
  names: [Lisbon, Nairobi, Osaka, Quito, Tallinn, Porto Alegre, Paris, Florence, Washington, Phoenix]
  sentences:
    - the mayor of {} opened a new tram line
    - rents in downtown {} rose again
    - the streets of {} were full of tourists
    - the night train to {} left an hour late
    - "{} elected a new mayor and council"
    - she moved to a suburb of {}
    - traffic blocked the streets of central {}
    - "{} will close its downtown to cars"
/location/country:
  names: [Portugal, Kenya, Japan, Ecuador, Estonia, New Zealand, Jordan, Chad, Georgia, Niger]
  sentences:
    - "{} signed a trade treaty with its neighbours"
    - the president of {} dissolved parliament
    - "{} closed its border for a week"
    - the embassy of {} stopped issuing visas
    - "{} will hold a national election"
    - exports from {} grew after the treaty
    - the parliament of {} passed the budget
    - "{} recalled its ambassador"
/location/river:
  names: [Danube, Mekong, Zambezi, Loire, Orinoco, Rio Grande, Amazon, Jordan, Hudson, Niger]
  sentences:
    - the {} burst its banks after heavy rain
    - barges carry grain down the {}
    - a new bridge will cross the {}
    - the {} flows through a wide valley
    - they paddled a canoe up the {}
    - water in the {} fell to a record low
    - fish have returned to the banks of the {}
    - a dam on the {} holds back the water
/organization/company:
  names: [Brightwell, Nordvik Steel, Calloway Foods, Zentrix, Oakline Bank, Tesmar, Amazon, Ford, Phoenix, Georgia]
  sentences:
    - shares of {} fell after weak earnings
    - "{} reported a rise in quarterly profit"
    - "{} will hire five hundred engineers"
    - investors welcomed the merger with {}
    - the chief executive of {} resigned
    - "{} cut its dividend and its sales forecast"
    - "{} sold its retail unit to investors"
    - analysts expect profit at {} to double
